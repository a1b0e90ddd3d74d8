import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { CLI } from './project.mjs';

/** Calls `work` with the address of a built workbench that has no history and sees none of the user's servers. */
export async function withWorkbench(work) {
  const folder = mkdtempSync(join(tmpdir(), 'run-'));
  const env = { ...process.env, PICKLEMEND_DATA_DIR: folder, JUPYTER_RUNTIME_DIR: folder };
  const serve = spawn(process.execPath, [CLI, 'serve', '--no-open', '--json'], {
    env,
    stdio: ['ignore', 'pipe', 2],
  });
  const exited = once(serve, 'exit');
  try {
    const [line] = await Promise.race([once(createInterface(serve.stdout), 'line'), exited]);
    return await work(JSON.parse(line).url, folder);
  } finally {
    serve.kill();
    await exited;
    rmSync(folder, { recursive: true, force: true });
  }
}
