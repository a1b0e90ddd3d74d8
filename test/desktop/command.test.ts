import { once } from 'node:events';
import { existsSync, readFileSync, realpathSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { join, resolve } from 'node:path';
import { beforeEach, describe, expect, onTestFinished, test } from 'vitest';
import { installedElectron } from '../../src/cli/electron';
import { WINDOW_SHOWN } from '../../src/engine/desktop-handshake';
import { runCli, startCli } from '../support/cli';
import { isRunning } from '../support/processes';
import { temporaryFolder } from '../workbench/client';

let folder: string;
let env: NodeJS.ProcessEnv;
beforeEach(() => {
  folder = realpathSync(temporaryFolder());
  // `true` stands for the browser, and the folder for Electron's download.
  env = { DISPLAY: ':99', BROWSER: 'true', ELECTRON_OVERRIDE_DIST_PATH: folder, PICKLEMEND_DATA_DIR: folder };
  env.XDG_CURRENT_DESKTOP = 'X-Generic';
});

function fakeElectron(script: string): void {
  writeFileSync(join(folder, 'electron'), `#!${process.execPath}\n${script}`, { mode: 0o755 });
}

/** Runs the bare command until it serves the page, then stops it. Gives what it said on the way. */
async function reasonForBrowser(): Promise<string> {
  const command = await startCli([], { env });
  onTestFinished(() => void command.kill());
  let stderr = '';
  command.stderr.on('data', (text) => (stderr += text));
  const [printed] = await once(command.stdout, 'data');
  expect((await fetch(/http\S+/.exec(printed)![0])).status).toBe(200);
  command.kill('SIGINT');
  expect(await once(command, 'close')).toEqual([0, null]);
  return stderr;
}

test('a word that is neither a file nor a command is a wrong call', async () => {
  const { status, stderr } = await runCli(['inspcet'], { env });
  expect([status, stderr]).toEqual([2, expect.stringContaining('inspcet is neither a file nor a command')]);
});

describe.runIf(process.platform === 'linux')('the bare command', () => {
  test('serves the browser where there is no display', async () => {
    Object.assign(env, { DISPLAY: '', WAYLAND_DISPLAY: '' });
    expect(await reasonForBrowser()).toBe(
      'There is no display, so the workbench is served to the browser.\n',
    );
  });

  test.skipIf(installedElectron())("serves the browser where Electron can't be downloaded", async () => {
    const mirror = createServer((_, response) => response.writeHead(404).end()).listen(0, '127.0.0.1');
    onTestFinished(() => void mirror.close());
    await once(mirror, 'listening');
    env.ELECTRON_MIRROR = `http://127.0.0.1:${(mirror.address() as AddressInfo).port}/`;
    env.electron_config_cache = folder;
    expect(await reasonForBrowser()).toMatch(
      /^Downloading .*\nElectron couldn't be downloaded \(.*404.*browser.\n$/,
    );
  });

  test("serves the browser where Electron can't start", async () => {
    fakeElectron(`console.error('[1:0101/FATAL:sandbox.cc:1] No usable sandbox!'); process.exit(133)`);
    expect(await reasonForBrowser()).toBe(
      "Electron couldn't start (No usable sandbox!), so the workbench is served to the browser.\n",
    );
  });

  test('gives Electron the app and absolute paths, and ends it when stopped', async () => {
    writeFileSync(join(folder, 'last.pt'), '');
    fakeElectron(`
      const facts = { pid: process.pid, args: process.argv.slice(2), asNode: 'ELECTRON_RUN_AS_NODE' in process.env };
      require('fs').writeFileSync('facts.tmp', JSON.stringify(facts));
      require('fs').renameSync('facts.tmp', 'facts.json');
      setInterval(() => {}, 1000);`);
    const command = await startCli(['last.pt'], { cwd: folder, env: { ...env, ELECTRON_RUN_AS_NODE: '1' } });
    await expect.poll(() => existsSync(join(folder, 'facts.json')), { timeout: 30_000 }).toBe(true);
    const facts = JSON.parse(readFileSync(join(folder, 'facts.json'), 'utf8'));

    command.kill('SIGTERM');
    expect(await once(command, 'close')).toEqual([0, null]);
    expect(facts).toMatchObject({ args: [resolve('.'), join(folder, 'last.pt')], asNode: false });
    expect(isRunning(facts.pid)).toBe(false);
  });

  test('reports a crash after the window was shown, and starts no browser', async () => {
    fakeElectron(`console.log('${WINDOW_SHOWN}'); process.exitCode = 9`);
    expect(await runCli([], { env })).toEqual({
      status: 1,
      stdout: '',
      stderr: expect.stringContaining('The desktop app stopped (it ended with status 9)'),
    });
  });
});
