import { join } from 'node:path';
import envPaths from 'env-paths';
import type { Calls } from '../../contract/calls';
import { z } from '../../contract/zod';
import { OpenCheckpoints } from './checkpoints';
import { listFolder } from './folders';
import { Hub } from './hub';
import { SavedList } from './saved-list';
import { builtPageFolder, serveLoopback } from './server';

export interface WorkbenchOptions {
  /** A free one by default. */
  port?: number;
  /** Called with the absolute path of each file that was read, however it was chosen. */
  onCheckpointOpened?(path: string): void;
  /** Where the history and the recent list are kept. */
  dataFolder?: string;
  pageFolder?: string;
}

export interface Workbench {
  /** The page's address, token included. */
  url: string;
  /** Shows each in a tab. A file that can't be opened says why there, so this never rejects. */
  openCheckpoints(paths: string[]): Promise<void>;
  /** Ends every worker, kernel connection and server that the workbench started. */
  close(): Promise<void>;
}

export async function startWorkbench(options: WorkbenchOptions = {}): Promise<Workbench> {
  const dataFolder =
    options.dataFolder ?? (process.env.PICKLEMEND_DATA_DIR || envPaths('picklemend', { suffix: '' }).data);
  const hub = new Hub();
  const recent = new SavedList(join(dataFolder, 'recent-checkpoints.json'), z.string());
  hub.update({ recent: await recent.read() });
  const checkpoints = new OpenCheckpoints(hub, recent, options.onCheckpointOpened);

  const calls: Calls = {
    state: () => hub.state,

    listFolder: ({ path }) => listFolder(path),
    openCheckpoints: ({ paths }) => checkpoints.open(paths),
    reloadCheckpoint: ({ checkpointId }) => checkpoints.reload(checkpointId),
    closeCheckpoint: ({ checkpointId }) => checkpoints.close(checkpointId),
    clearRecent: () => checkpoints.changeRecent(() => []),
    rows: ({ checkpointId, start, count }) => checkpoints.get(checkpointId).rows(start, count),
    setExpanded: ({ checkpointId, rowId, expanded }) =>
      checkpoints.get(checkpointId).setExpanded(rowId, expanded),
    details: ({ checkpointId, rowId }) => checkpoints.get(checkpointId).details(rowId),
  };

  const server = await serveLoopback(options.port ?? 0, options.pageFolder ?? builtPageFolder(), (socket) =>
    hub.accept(socket, calls),
  );

  return {
    url: server.url,
    openCheckpoints: (paths) => checkpoints.open(paths),
    async close() {
      await server.close();
      await checkpoints.closeAll();
    },
  };
}
