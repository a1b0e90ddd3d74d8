// Owns a private server whose kernel is busy, prints their process ids, and waits to be stopped.
import { importSource } from '../../scripts/lib/import-source.mjs';

const { startTestServer, writeNotebook, openNotebook } = await importSource('test/support/jupyter.ts');
const { discoverServers } = await importSource('src/engine/jupyter/discover.ts');

const { server, root, runtimeFolder } = await startTestServer();
await writeNotebook(`${root}/a.ipynb`, []);
const notebook = await openNotebook(server, 'a.ipynb');
const kernelPid = Number((await notebook.run('import os; print(os.getpid())')).text);
void notebook.run('import time; time.sleep(600)');
const [{ pid }] = await discoverServers([runtimeFolder]);
console.log(JSON.stringify({ pids: [pid, kernelPid], root }));
