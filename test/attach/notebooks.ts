import { existsSync } from 'node:fs';
import { mkdir, mkdtemp, readFile, rm, writeFile } from 'node:fs/promises';
import { basename, join } from 'node:path';
import { KernelAPI } from '@jupyterlab/services';
import { onTestFinished, vi } from 'vitest';
import { readCells } from '../../src/core/notebook/read';
import { watchNotebook, type WatchOptions } from '../../src/engine/watch-notebook';
import type { KernelState, MendOptions, Problem } from '../../src/kernel/problem';
import { serverSettings } from '../../src/kernel/server';
import { openNotebook, writeNotebook, type TestCell } from '../support/jupyter';
import type { UsersServer } from '../support/users-server';

export const TRAIN = [
  'import os, pickle, time',
  "with open('trainings', 'a') as log:",
  "    log.write('x')",
  "model = {'scale': lambda x: x * 2, 'weights': [1, 2, 3]}",
].join('\n');
export const SAVE =
  "print('saving')\nwith open('model.pkl', 'wb') as file:\n    pickle.dump(model, file)\nprint('saved')";
/** Runs until the test writes the file `go`. */
export const HOLD = "open('held', 'w').close()\nwhile not os.path.exists('go'):\n    time.sleep(0.02)";

export const eventually = <T>(check: () => T | Promise<T>) =>
  vi.waitFor(check, { timeout: 60_000, interval: 50 });

const LOSE_FIRST_BROADCASTS = `
def _lose_first_broadcasts(kernel):
    import time
    publish, first = kernel._publish_status, []
    def publish_later(status, *args, **options):
        if status == 'busy' and not first:
            first.append(time.monotonic())
        if first and time.monotonic() > first[0] + 1:
            publish(status, *args, **options)
    kernel._publish_status = publish_later
_lose_first_broadcasts(get_ipython().kernel)
`;

/** Kernels that start during this test answer, but their status is unheard for a second, as by a late subscriber. */
export async function loseFirstBroadcasts({ env }: UsersServer): Promise<void> {
  const startup = join(env.IPYTHONDIR, 'profile_default', 'startup');
  await mkdir(startup, { recursive: true });
  await writeFile(join(startup, 'lose.py'), LOSE_FIRST_BROADCASTS);
  onTestFinished(() => rm(join(startup, 'lose.py')));
}

/** A notebook in a folder of its own on the server. */
export async function placeNotebook({ root }: UsersServer, cells: TestCell[]) {
  const folder = await mkdtemp(join(root, 'case-'));
  const file = join(folder, 'train.ipynb');
  await writeNotebook(file, cells);
  return {
    folder,
    file,
    path: `${basename(folder)}/train.ipynb`,
    sources: async () => readCells(await readFile(file, 'utf8')).map(({ source }) => source),
    saved: async () => JSON.parse(await readFile(file, 'utf8')),
    async storeError(index: number, { ename, evalue }: { ename: string; evalue: string }) {
      const stored = JSON.parse(await readFile(file, 'utf8'));
      stored.cells[index].outputs = [
        { output_type: 'error', ename, evalue, traceback: [`${ename}: ${evalue}`] },
      ];
      await writeFile(file, JSON.stringify(stored));
    },
    trainings: async () => (await readFile(join(folder, 'trainings'), 'utf8')).length,
    held: () => vi.waitUntil(() => existsSync(join(folder, 'held')), { timeout: 60_000 }),
    release: () => writeFile(join(folder, 'go'), ''),
  };
}

/** The same, with the user's client on its kernel, and a way to attach beside that. */
export async function startNotebook(jupyter: UsersServer, cells: TestCell[]) {
  const notebook = await placeNotebook(jupyter, cells);
  const client = await openNotebook(jupyter.server, notebook.path);
  const { kernelId } = client;
  onTestFinished(async () => {
    client.dispose();
    await KernelAPI.shutdownKernel(kernelId, serverSettings(jupyter.server)).catch(() => undefined);
  });

  function attach(options: Partial<WatchOptions> = {}) {
    const heard = { problems: [] as Problem[], states: [] as KernelState[], errors: [] as unknown[] };
    const detach = new AbortController();
    onTestFinished(() => detach.abort());
    const attaching = watchNotebook({
      server: jupyter.server,
      kernelId,
      notebookPath: notebook.path,
      signal: detach.signal,
      onProblem: (problem) => heard.problems.push(problem),
      onState: (state) => heard.states.push(state),
      onError: (error) => heard.errors.push(error),
      ...options,
    });
    const problem = (at = 0) => vi.waitUntil(() => heard.problems[at], { timeout: 60_000 });
    return {
      ...heard,
      attaching,
      problem,
      async mend(mendOptions?: MendOptions, at = 0) {
        const { id, diagnoses } = await problem(at);
        return (await attaching).mend(id, diagnoses[0]!.fixes[0]!.id, mendOptions);
      },
    };
  }

  return {
    ...notebook,
    client,
    kernelId,
    attach,
    async attached(options?: Partial<WatchOptions>) {
      const attachment = attach(options);
      return { ...attachment, watched: await attachment.attaching };
    },
  };
}
