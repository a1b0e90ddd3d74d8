import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { dirname, join } from 'node:path';
import { createInterface } from 'node:readline';
import { promisify } from 'node:util';
import { messageOf, UserError } from '../core/errors';
import { LAUNCHER_PID, WINDOW_SHOWN } from '../engine/desktop-handshake';

/** Why there is no desktop window, as the start of a sentence. */
export class NoWindow extends Error {}

const STOP_SIGNALS = ['SIGINT', 'SIGTERM', 'SIGHUP'] as const;
const DOWNLOAD_TIMEOUT_MS = 300_000;
const START_TIMEOUT_MS = 60_000;

export function hasDisplay(): boolean {
  if (process.platform === 'darwin' || process.platform === 'win32') return !process.env.SSH_CONNECTION;
  return Boolean(process.env.DISPLAY || process.env.WAYLAND_DISPLAY);
}

/** Electron's program, downloaded on first use. Throws NoWindow where it can't be had. */
export async function electronBinary(onProgress: (message: string) => void): Promise<string> {
  const folder = electronPackage();
  if (folder === undefined) throw new NoWindow('Electron is not installed');
  const present = installedElectron();
  if (present) return present;

  onProgress('Downloading Electron, once. `picklemend serve` needs no download.');
  // `require('electron')` would do this too, but with no time limit and with a stack trace on failure.
  await promisify(execFile)(process.execPath, [join(folder, 'install.js')], {
    timeout: DOWNLOAD_TIMEOUT_MS,
  }).catch((error: { killed?: boolean; stderr?: string }) => {
    const reason = error.killed ? 'it took too long' : /^\w*Error\b.*/m.exec(error.stderr ?? '')?.[0];
    throw new NoWindow(`Electron couldn't be downloaded (${reason ?? 'no reason given'})`);
  });
  const downloaded = installedElectron();
  if (!downloaded) throw new NoWindow("Electron's download is incomplete");
  return downloaded;
}

/** Electron's program where it is already on the disk. */
export function installedElectron(): string | undefined {
  const folder = electronPackage();
  if (folder === undefined) return undefined;
  const record = join(folder, 'path.txt');
  const name = existsSync(record) ? readFileSync(record, 'utf8') : 'electron';
  const binary = join(process.env.ELECTRON_OVERRIDE_DIST_PATH || join(folder, 'dist'), name);
  return existsSync(binary) ? binary : undefined;
}

function electronPackage(): string | undefined {
  try {
    return dirname(createRequire(import.meta.url).resolve('electron'));
  } catch {
    return undefined;
  }
}

/** Runs the desktop app until it quits. Throws NoWindow where it ends before it has shown its window. */
export async function runElectron(binary: string, args: string[]): Promise<void> {
  // Terminals inside Electron apps may pass on ELECTRON_RUN_AS_NODE, which would turn ours into plain Node.
  const env = { ...process.env, ELECTRON_RUN_AS_NODE: undefined, [LAUNCHER_PID]: String(process.pid) };
  const app = spawn(binary, args, { env, stdio: ['ignore', 'pipe', 'pipe'] });
  let shown = false;
  let stopped = false;
  let lastError: string | undefined;

  const timer = setTimeout(() => {
    lastError = 'no window after a minute';
    app.kill('SIGKILL');
  }, START_TIMEOUT_MS);
  createInterface(app.stdout).on('line', (line) => {
    shown ||= line === WINDOW_SHOWN;
    if (shown) clearTimeout(timer);
  });
  // Chromium logs much that is harmless, so only its last words are kept, without their [pid:time:file] tag.
  createInterface(app.stderr).on(
    'line',
    (line) => (lastError = line.replace(/^\[.*?\] /, '').trim() || lastError),
  );
  const stop = () => {
    stopped = true;
    app.kill();
  };
  STOP_SIGNALS.forEach((signal) => process.on(signal, stop));

  const [code, signal] = await once(app, 'close').catch((error: unknown) => [
    1,
    (lastError = messageOf(error)),
  ]);
  clearTimeout(timer);
  STOP_SIGNALS.forEach((name) => process.off(name, stop));
  // A second instance hands its files to the first, and exits with 0 without a window.
  if (code === 0 || stopped) return;
  const reason = lastError ?? `it ended with ${signal ?? `status ${code}`}`;
  if (!shown) throw new NoWindow(`Electron couldn't start (${reason})`);
  throw new UserError(`The desktop app stopped (${reason}); start it again, or use \`picklemend serve\`.`);
}
