import { mkdir, writeFile } from 'node:fs/promises';
import { dirname } from 'node:path';
import { startPrivateServer, type PrivateServer } from '../../src/engine/jupyter/private-server';
import { contentsStore } from '../../src/kernel/contents-store';
import type { JupyterServer } from '../../src/kernel/problem';
import { connectCellRunner, type CellRun } from '../../src/kernel/run-cells';
import { serverSettings, startNotebookKernel } from '../../src/kernel/server';
import { testPython } from './python';

export type TestServer = PrivateServer;

/**
 * A real Jupyter server on an empty temporary `root`. To let discovery find it, point JUPYTER_RUNTIME_DIR
 * at its `runtimeFolder`.
 */
export async function startTestServer({ python }: { python?: string } = {}): Promise<TestServer> {
  return startPrivateServer({ python: python ?? (await testPython()) });
}

/** A string is a code cell. */
export type TestCell = string | { markdown: string };

/** A notebook as Jupyter saves it. Its cells have the ids cell-0, cell-1 and so on. */
export function notebookText(cells: TestCell[]): string {
  const lines = (source: string) => source.match(/[^\n]*\n|[^\n]+/g) ?? [];
  const notebook = {
    cells: cells.map((cell, index) => {
      const id = `cell-${index}`;
      return typeof cell === 'string'
        ? { cell_type: 'code', execution_count: null, id, metadata: {}, outputs: [], source: lines(cell) }
        : { cell_type: 'markdown', id, metadata: {}, source: lines(cell.markdown) };
    }),
    metadata: { kernelspec: { display_name: 'Python 3', language: 'python', name: 'python3' } },
    nbformat: 4,
    nbformat_minor: 5,
  };
  return `${JSON.stringify(notebook, null, 1)}\n`;
}

export async function writeNotebook(file: string, cells: TestCell[]): Promise<void> {
  await mkdir(dirname(file), { recursive: true });
  await writeFile(file, notebookText(cells));
}

/** Stands for the user's JupyterLab tab: another client on the notebook's kernel. */
export interface NotebookClient {
  kernelId: string;
  /** Runs a cell as the file has it now. */
  runCell(index: number): Promise<CellRun>;
  /** Run All: queues every code cell at once, so those after an error come back aborted. */
  runAll(): Promise<CellRun[]>;
  /** Runs code that is not in the file, such as an unsaved edit. */
  run(source: string, cellId?: string): Promise<CellRun>;
  dispose(): void;
}

export async function openNotebook(server: JupyterServer, path: string): Promise<NotebookClient> {
  const kernelId = await startNotebookKernel(server, path);
  const runner = await connectCellRunner(server, kernelId);
  const store = contentsStore(serverSettings(server), path);
  return {
    kernelId,
    async runCell(index) {
      const cell = (await store.cells())[index];
      if (!cell) throw new Error(`${path} has no cell ${index}`);
      return runner.run(cell);
    },
    async runAll() {
      const code = (await store.cells()).filter((cell) => cell.kind === 'code');
      return Promise.all(code.map((cell) => runner.run(cell)));
    },
    run: (source, id) => runner.run({ source, id }),
    dispose: runner.dispose,
  };
}
