import { readFile } from 'node:fs/promises';
import { basename, dirname, resolve } from 'node:path';
import type { Diagnosis, Fix } from '../core/causes/diagnosis';
import { UsageError } from '../core/errors';
import { readCells } from '../core/notebook/read';
import { contentsStore } from '../kernel/contents-store';
import type { MendResult, Problem } from '../kernel/problem';
import { connectCellRunner } from '../kernel/run-cells';
import { serverSettings, startNotebookKernel } from '../kernel/server';
import { backupFolder } from './data-folder';
import { startPrivateServer } from './jupyter/private-server';
import { localDisk } from './local-disk';
import { watchNotebook, type WatchedNotebook } from './watch-notebook';

export interface FixNotebookOptions {
  python?: string;
  dryRun?: boolean;
  /** Ids of fixes to take, choices too. */
  apply?: string[];
  onProgress?(message: string): void;
  onProblem?(problem: Problem, fix: Fix | undefined): void;
  onResult?(result: MendResult): void;
}

export interface FixReport {
  outcome: 'clean' | 'fixed' | 'declined' | 'failed';
  diagnoses: Diagnosis[];
  created: string[];
  /** The error that stands. */
  error?: { place: string; name: string; message: string };
}

/** A cell that needs more than this is going round in circles. */
const MOST_FIXES_IN_A_CELL = 25;

/** Runs a notebook on a private server, and mends it as errors come. */
export async function fixNotebook(file: string, options: FixNotebookOptions): Promise<FixReport> {
  const path = resolve(file);
  if ((await localDisk.stat(path))?.kind !== 'file')
    throw new UsageError(`There is no notebook at ${file}; check the path.`);
  const cellCount = readCells(await readFile(path, 'utf8'), file).length;
  const { server, close } = await startPrivateServer({ ...options, root: dirname(path) });
  const connections: { dispose(): void }[] = [];
  try {
    const notebookPath = basename(path);
    const kernelId = await startNotebookKernel(server, notebookPath);
    const store = contentsStore(serverSettings(server), notebookPath);
    const runner = await connectCellRunner(server, kernelId);
    connections.push(runner);
    const watched = await watchNotebook({
      server,
      kernelId,
      notebookPath,
      isPrivate: true,
      backupFolder: backupFolder(),
    });
    connections.push(watched);

    const report: FixReport = { outcome: 'clean', diagnoses: [], created: [] };
    for (let index = 0; index < cellCount && !report.error; index++) {
      // Read each time, since a fix may have patched a cell that is still to run.
      const cell = (await store.cells())[index];
      if (cell?.kind !== 'code' || cell.source.trim() === '') continue;
      options.onProgress?.(`Running cell ${index + 1} of ${cellCount}`);
      const { error } = await runner.run(cell);
      if (!error) continue;
      const unparsed = {
        id: '',
        place: `cell ${index + 1}`,
        error: { ...error, traceback: '' },
        diagnoses: [],
      };
      await mendCell(watched, (await watched.currentProblem()) ?? unparsed, report, options);
    }
    return report;
  } finally {
    for (const connection of connections) connection.dispose();
    await close();
  }
}

async function mendCell(
  watched: WatchedNotebook,
  first: Problem,
  report: FixReport,
  options: FixNotebookOptions,
): Promise<void> {
  let problem: Problem | undefined = first;
  for (let count = 0; problem; count++) {
    const fixes: Fix[] = problem.diagnoses.flatMap((diagnosis) => diagnosis.fixes);
    const fix =
      fixes.find(({ id }) => options.apply?.includes(id)) ?? fixes.find(({ grade }) => grade === 'safe');
    report.diagnoses.push(...problem.diagnoses);
    options.onProblem?.(problem, fix);
    const result: MendResult | undefined =
      fix && !options.dryRun && count < MOST_FIXES_IN_A_CELL
        ? await watched.mend(problem.id, fix.id)
        : undefined;
    if (result) options.onResult?.(result);
    report.outcome = result?.outcome ?? 'declined';
    if (result?.outcome !== 'fixed') {
      report.error = {
        place: problem.place,
        name: problem.error?.name ?? '',
        message: result?.message ?? problem.error?.message ?? '',
      };
      return;
    }
    report.created.push(...result.created);
    problem = result.next;
  }
}
