import { once } from 'node:events';
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { onTestFinished } from 'vitest';
import { WebSocket } from 'ws';
import { EVENTS, SOCKET_PATH, type Calls } from '../../src/contract/calls';
import { link } from '../../src/contract/link';
import { startWorkbench, type WorkbenchOptions } from '../../src/engine/workbench/start';

export function temporaryFolder(): string {
  const folder = mkdtempSync(join(tmpdir(), 'picklemend-workbench-'));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
  return folder;
}

/** A workbench with a one-line page, which needs no build. */
export async function startBareWorkbench(options: WorkbenchOptions = {}) {
  const folder = temporaryFolder();
  const pageFolder = join(folder, 'page');
  mkdirSync(join(pageFolder, 'assets'), { recursive: true });
  writeFileSync(join(pageFolder, 'index.html'), '<script src="./assets/page.js"></script>');
  writeFileSync(join(pageFolder, 'assets', 'page.js'), '// the page');
  writeFileSync(join(folder, 'beside.txt'), 'not of the page');
  const workbench = await startWorkbench({ pageFolder, dataFolder: join(folder, 'data'), ...options });
  onTestFinished(() => workbench.close());
  const { host, port, searchParams } = new URL(workbench.url);
  return { workbench, folder, host, port: Number(port), token: searchParams.get('token')! };
}

/** Speaks to the engine as the page does, and keeps every frame that it receives. */
export async function connect(url: string) {
  const { host, search } = new URL(url);
  const socket = new WebSocket(`ws://${host}${SOCKET_PATH}${search}`);
  await once(socket, 'open');
  const frames: string[] = [];
  socket.on('message', (data) => frames.push(String(data)));
  const engine = link<Calls>(
    {
      send: (text) => socket.send(text),
      onText: (receive) => socket.on('message', (data) => receive(String(data))),
      onGarbage: () => socket.close(),
    },
    EVENTS,
    Object.fromEntries(Object.keys(EVENTS).map((name) => [name, () => {}])),
  );
  return { engine, socket, frames };
}
