import { readFile, writeFile } from 'node:fs/promises';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { UserError } from '../../src/core/errors';
import { discoverServers } from '../../src/engine/jupyter/discover';
import { contentsStore } from '../../src/kernel/contents-store';
import { listNotebooks, serverSettings, startNotebookKernel } from '../../src/kernel/server';
import {
  notebookText,
  openNotebook,
  startTestServer,
  writeNotebook,
  type TestServer,
} from '../support/jupyter';

let jupyter: TestServer;
beforeAll(async () => void (jupyter = await startTestServer()));
afterAll(() => jupyter.close());

describe('a notebook and its kernel', () => {
  test("runs in the notebook's folder, on the given Python, with the cell's id", async () => {
    const path = 'my work/données #1.ipynb';
    await writeNotebook(join(jupyter.root, path), [
      { markdown: '# Title' },
      'import os, sys\nprint(os.getcwd(), sys.executable, get_ipython().kernel.get_parent()["metadata"]["cellId"])',
      'print(os.environ.get("JUPYTER_RUNTIME_DIR", ""), end="")',
      '1 / 0',
      'print("skipped")',
    ]);
    const notebook = await openNotebook(jupyter.server, path);
    const runs = await notebook.runAll();
    notebook.dispose();

    expect(runs.map((run) => run.status)).toEqual(['ok', 'ok', 'error', 'aborted']);
    expect(runs[0]?.text).toBe(`${join(jupyter.root, 'my work')} ${jupyter.python} cell-1\n`);
    expect(runs[1]?.text).toBe(process.env.JUPYTER_RUNTIME_DIR ?? '');
    expect(runs[2]?.error?.name).toBe('ZeroDivisionError');
    expect(await listNotebooks(jupyter.server)).toMatchObject([
      { path, kernelId: notebook.kernelId, kernelName: 'python3', language: 'python' },
    ]);
    expect(await startNotebookKernel(jupyter.server, path)).toBe(notebook.kernelId);
  });

  test("takes the default kernel for another machine's, and settles a run when the kernel dies", async () => {
    await writeFile(
      join(jupyter.root, 'theirs.ipynb'),
      notebookText([]).replace('"python3"', '"conda-env-x"'),
    );
    const notebook = await openNotebook(jupyter.server, 'theirs.ipynb');
    await expect(notebook.run('import os; os._exit(1)')).rejects.toThrow(/kernel stopped/);
    notebook.dispose();
  });

  test('refuses a notebook in another language', async () => {
    const text = notebookText([]).replace('"python3"', '"ir"').replace('"python"', '"R"');
    await writeFile(join(jupyter.root, 'r.ipynb'), text);
    await expect(startNotebookKernel(jupyter.server, 'r.ipynb')).rejects.toThrow('r.ipynb is written in R');
  });
});

describe('a server that is of no use', () => {
  test('a wrong token is named as the cause, and not repeated', async () => {
    const error = await listNotebooks({ ...jupyter.server, token: 'mistyped' }).catch((thrown) => thrown);
    expect(error).toBeInstanceOf(UserError);
    expect(error.message).toMatch(/refused the token/);
    expect(error.message).not.toContain('mistyped');
  });

  test('no token, a wrong base path and a missing notebook', async () => {
    const { baseUrl, token } = jupyter.server;
    await expect(listNotebooks({ baseUrl, token: '' })).rejects.toThrow(/needs a token/);
    await expect(listNotebooks({ baseUrl: `${baseUrl}x/`, token })).rejects.toThrow(/not a Jupyter server/);
    await expect(startNotebookKernel(jupyter.server, 'no.ipynb')).rejects.toThrow(/has no file no.ipynb/);
  });

  test('another kind of server, then a dead one', async () => {
    const other = createServer((_, response) => response.end('<html>'));
    await new Promise<void>((listening) => other.listen(0, '127.0.0.1', listening));
    const server = { baseUrl: `http://127.0.0.1:${(other.address() as AddressInfo).port}/`, token: '' };
    await expect(listNotebooks(server)).rejects.toThrow(/not a Jupyter server/);
    other.closeAllConnections();
    await new Promise((closed) => other.close(closed));
    await expect(listNotebooks(server)).rejects.toThrow(/No Jupyter server answers/);
  });
});

describe('contentsStore', () => {
  const edit = { index: 0, before: 'x = 1', after: 'x = 2' };

  test('changes the cell and no other byte', async () => {
    const file = join(jupyter.root, 'bytes.ipynb');
    const text = `\uFEFF${notebookText(['x = 1'])}`
      .replace('"metadata": {}', '"metadata": {"seed": 12345678901234567890, "rate": 1.0}')
      .replaceAll('\n', '\r\n');
    await writeFile(file, text);
    await contentsStore(serverSettings(jupyter.server), 'bytes.ipynb').apply([edit]);
    expect(await readFile(file, 'utf8')).toBe(text.replace('x = 1', 'x = 2'));
  });

  test('keeps a save that lands between our read and our write', async () => {
    const file = join(jupyter.root, 'race.ipynb');
    await writeNotebook(file, ['x = 1', 'old']);
    let requests = 0;
    const fetchAfterSave: typeof fetch = async (request) => {
      if (++requests === 2) await writeNotebook(file, ['x = 1', 'just saved']);
      return fetch(request);
    };
    const store = contentsStore({ ...serverSettings(jupyter.server), fetch: fetchAfterSave }, 'race.ipynb');
    await store.apply([edit]);
    expect((await store.cells()).map((cell) => cell.source)).toEqual(['x = 2', 'just saved']);
  });

  test('writes nothing where one of the cells has changed', async () => {
    const file = join(jupyter.root, 'stale.ipynb');
    await writeNotebook(file, ['x = 1', 'edited']);
    const store = contentsStore(serverSettings(jupyter.server), 'stale.ipynb');
    await expect(store.apply([edit, { index: 1, before: 'old', after: 'new' }])).rejects.toThrow(
      'Cell 2 of stale.ipynb has changed',
    );
    expect(await readFile(file, 'utf8')).toBe(notebookText(['x = 1', 'edited']));
  });
});

test('discovery finds a running server and skips stale entries', async () => {
  const { baseUrl, token } = jupyter.server;
  const entries = {
    'jpserver-1.json': '{"url": "http',
    'jpserver-2.json': JSON.stringify({ url: baseUrl, token, pid: 2 ** 31 - 2, root_dir: 'dead process' }),
    'jpserver-3.json': JSON.stringify({
      url: baseUrl,
      token: 'old',
      pid: process.pid,
      root_dir: 'reused port',
    }),
  };
  for (const [name, text] of Object.entries(entries)) await writeFile(join(jupyter.root, name), text);

  expect(await discoverServers([jupyter.root, join(jupyter.root, 'absent')])).toEqual([]);
  expect(await discoverServers([jupyter.runtimeFolder, jupyter.root])).toMatchObject([
    { baseUrl, token, root: jupyter.root },
  ]);
});
