import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { mkdir, mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { afterEach, beforeEach, expect, onTestFinished, test, vi } from 'vitest';
import { UsageError } from '../../src/core/errors';
import { startPrivateServer } from '../../src/engine/jupyter/private-server';
import { cachedEnvironment } from '../../src/engine/python/environment';
import { listNotebooks } from '../../src/kernel/server';
import { openNotebook, writeNotebook } from '../support/jupyter';
import { isRunning } from '../support/processes';
import { testPython } from '../support/python';

let folder: string;
beforeEach(async () => {
  await testPython();
  folder = await mkdtemp(join(tmpdir(), 'picklemend test é '));
}, 600_000);
afterEach(async () => {
  vi.unstubAllEnvs();
  await rm(folder, { recursive: true, force: true });
});

async function barePython(): Promise<string> {
  execFileSync(await testPython(), ['-m', 'venv', '--without-pip', folder]);
  return join(folder, process.platform === 'win32' ? 'Scripts/python.exe' : 'bin/python');
}

function sitePackages(python: string): string {
  const code = 'import json, sysconfig; print(json.dumps(sysconfig.get_path("purelib")))';
  return JSON.parse(execFileSync(python, ['-c', code], { encoding: 'utf8' }));
}

test.each(['SIGINT', 'SIGKILL'] as const)(
  'a server and its busy kernel end when we get %s',
  async (signal) => {
    const owner = spawn(process.execPath, [join(import.meta.dirname, 'busy-owner.mjs')], {
      stdio: ['ignore', 'pipe', 'inherit'],
    });
    onTestFinished(() => void owner.kill());
    const [line] = await once(createInterface(owner.stdout), 'line');
    const { pids, root } = JSON.parse(line) as { pids: number[]; root: string };
    expect(pids.map(isRunning)).toEqual([true, true]);

    owner.kill(signal);
    await expect.poll(() => pids.filter(isRunning), { timeout: 60_000 }).toEqual([]);
    expect(existsSync(root)).toBe(false);
  },
);

test("ignores the user's Jupyter configuration, and leaves a given folder in place", async () => {
  await writeFile(join(folder, 'jupyter_server_config.py'), 'c.ServerApp.base_url = "/elsewhere/"');
  vi.stubEnv('JUPYTER_CONFIG_DIR', folder);
  vi.stubEnv('JUPYTER_CONFIG_PATH', folder);
  vi.stubEnv('JUPYTER_TOKEN', 'theirs');
  const { server, close } = await startPrivateServer({ root: folder, python: await testPython() });
  expect(await listNotebooks(server).finally(close)).toEqual([]);
  expect(existsSync(join(folder, 'jupyter_server_config.py'))).toBe(true);
});

test('a Python with ipykernel but no server still runs the kernels', { timeout: 600_000 }, async () => {
  const python = await barePython();
  // It borrows the test environment's packages, under the metadata of a server too old to use.
  await writeFile(join(sitePackages(python), 'borrowed.pth'), sitePackages(await testPython()));
  const metadata = join(sitePackages(python), 'jupyter_server-1.0.dist-info');
  await mkdir(metadata);
  await writeFile(join(metadata, 'METADATA'), 'Name: jupyter_server\nVersion: 1.0\n');

  const { server, root, close } = await startPrivateServer({ python });
  onTestFinished(close);
  await writeNotebook(join(root, 'a.ipynb'), ['import sys; print(sys.executable)']);
  const notebook = await openNotebook(server, 'a.ipynb');
  expect((await notebook.runCell(0).finally(notebook.dispose)).text.trim()).toBe(python);
});

test('a missing folder, Python or ipykernel is named', async () => {
  await expect(startPrivateServer({ root: join(folder, 'absent') })).rejects.toThrow(/There is no folder/);
  await expect(startPrivateServer({ python: join(folder, 'absent') })).rejects.toThrow(UsageError);
  await expect(startPrivateServer({ python: await barePython() })).rejects.toThrow(/without ipykernel/);
  vi.stubEnv('PATH', folder);
  await expect(startPrivateServer({})).rejects.toThrow(/No Python 3.8 or later is on the PATH/);
});

test('a server that fails to start says why', async () => {
  const python = await testPython();
  await writeFile(join(folder, 'tornado.py'), 'raise ImportError("a broken install")');
  vi.stubEnv('PYTHONPATH', folder);
  await expect(startPrivateServer({ python })).rejects.toThrow(/didn't start .*a broken install/);
});

test('two callers build an environment once, and a failed install says why', async () => {
  vi.stubEnv('PICKLEMEND_CACHE', folder);
  const messages: string[] = [];
  const request = {
    name: 'empty',
    requirements: '',
    onProgress: (message: string) => messages.push(message),
  };
  const [first, second] = await Promise.all([cachedEnvironment(request), cachedEnvironment(request)]);
  expect(second).toBe(first);
  expect(messages.filter((message) => message.startsWith('Setting up'))).toHaveLength(1);

  await expect(cachedEnvironment({ name: 'bad', requirements: '--no-index\nnumpy==1.0' })).rejects.toThrow(
    /pip couldn't set up the bad environment .*numpy==1.0/,
  );
});
