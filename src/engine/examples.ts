import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import forecaster from '../../resources/examples/lambda-feature/forecaster.ipynb?raw';
import { UsageError } from '../core/errors';
import { contentsStore } from '../kernel/contents-store';
import type { JupyterServer } from '../kernel/problem';
import { connectCellRunner } from '../kernel/run-cells';
import { serverSettings, startNotebookKernel } from '../kernel/server';
import { startPrivateServer } from './jupyter/private-server';
import type { OnProgress } from './python/environment';

export interface Example {
  id: string;
  title: string;
  description: string;
}

export interface RunningExample {
  server: JupyterServer;
  kernelId: string;
  notebookPath: string;
  /** The temporary folder with the copy, and whatever the notebook writes. It goes when the server does. */
  folder: string;
  /** Runs the cells as a user would, up to the first that fails. Resolves to that cell's error, if any. */
  run(onOutput?: (text: string) => void): Promise<{ name: string; message: string } | undefined>;
  close(): Promise<void>;
}

/** The files are in the bundle, so an example runs wherever the code does. */
const EXAMPLES: (Example & { notebookPath: string; files: Record<string, string> })[] = [
  {
    id: 'lambda-feature',
    title: "A trained model that won't save",
    description: 'A forecaster trains, then fails to save because an earlier cell gave it a lambda.',
    notebookPath: 'forecaster.ipynb',
    files: { 'forecaster.ipynb': forecaster },
  },
];

export function listExamples(): Example[] {
  return EXAMPLES.map(({ id, title, description }) => ({ id, title, description }));
}

/** Starts a private Jupyter server and a kernel on a copy of the example. Nothing runs until `run`. */
export async function startExample(
  id: string,
  options: { python?: string; onProgress?: OnProgress } = {},
): Promise<RunningExample> {
  const example = EXAMPLES.find((candidate) => candidate.id === id);
  if (!example) {
    throw new UsageError(
      `There is no example "${id}"; choose from ${EXAMPLES.map((each) => each.id).join(', ')}.`,
    );
  }
  const { notebookPath, files } = example;
  const { server, root: folder, close } = await startPrivateServer(options);
  try {
    await Promise.all(Object.entries(files).map(([path, text]) => writeFile(join(folder, path), text)));
    const kernelId = await startNotebookKernel(server, notebookPath);
    const runner = await connectCellRunner(server, kernelId);
    return {
      server,
      kernelId,
      notebookPath,
      folder,
      async run(onOutput) {
        for (const cell of await contentsStore(serverSettings(server), notebookPath).cells()) {
          const error = cell.kind === 'code' ? (await runner.run(cell, onOutput)).error : undefined;
          if (error) return error;
        }
        return undefined;
      },
      async close() {
        runner.dispose();
        await close();
      },
    };
  } catch (error) {
    await close();
    throw error;
  }
}
