import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { testPython } from '../support/python';

/** What a fresh Python process prints. */
export async function runPython(code: string, cwd: string): Promise<string> {
  const { stdout } = await promisify(execFile)(await testPython(), ['-c', code], { cwd });
  return stdout.trim();
}
