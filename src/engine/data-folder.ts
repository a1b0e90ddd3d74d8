import { join } from 'node:path';
import envPaths from 'env-paths';

/** Where the history, the recent list and backups are kept. */
export function userDataFolder(): string {
  return process.env.PICKLEMEND_DATA_DIR || envPaths('picklemend', { suffix: '' }).data;
}

export function backupFolder(dataFolder = userDataFolder()): string {
  return join(dataFolder, 'backups');
}
