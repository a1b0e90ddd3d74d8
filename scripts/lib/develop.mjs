import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { watch } from 'node:fs';
import { join } from 'node:path';
import { buildIfStale } from './build.mjs';
import { CLI, root, say } from './project.mjs';

const SETTLE_MS = 200;

/**
 * Runs the app and rebuilds on each change, until Ctrl+C. Vite's own server is not used, as the page has to
 * come from the engine, with its token and its security headers.
 */
export async function develop(args) {
  let app;
  let timer;
  let engineChanged = true;
  let refreshing = Promise.resolve();

  async function stopApp() {
    if (app?.kill()) await once(app, 'exit');
  }

  async function refresh() {
    if (!(await buildIfStale())) return say('Waiting for a change that mends the build');
    if (!engineChanged) return say('Rebuilt; reload the page');
    engineChanged = false;
    await stopApp();
    app = spawn(process.execPath, [CLI, ...args], { cwd: process.env.INIT_CWD, stdio: 'inherit' });
  }

  function schedule() {
    clearTimeout(timer);
    timer = setTimeout(() => (refreshing = refreshing.then(refresh)), SETTLE_MS);
  }

  const watchers = ['src', 'resources'].map((folder) =>
    watch(join(root, folder), { recursive: true }, (_event, file) => {
      if (file?.includes('__pycache__')) return;
      engineChanged ||= !file?.startsWith('renderer');
      schedule();
    }),
  );
  schedule();

  await Promise.race(['SIGINT', 'SIGTERM', 'SIGHUP'].map((signal) => once(process, signal)));
  watchers.forEach((watcher) => watcher.close());
  clearTimeout(timer);
  await refreshing;
  await stopApp();
  return true;
}
