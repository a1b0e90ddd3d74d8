import { join } from 'node:path';
import type { Worker } from 'node:worker_threads';
import { expect, onTestFinished, test } from 'vitest';
import { z } from '../../src/contract/zod';
// oxlint-disable-next-line import/default
import startWorker from '../../src/engine/checkpoints/worker?nodeWorker';
import { OpenCheckpoints } from '../../src/engine/workbench/checkpoints';
import { Hub } from '../../src/engine/workbench/hub';
import { SavedList } from '../../src/engine/workbench/saved-list';
import { fixture, scratchFolder } from '../support/checkpoints';
import { safetensorsOf } from '../support/safetensors';
import { connect, startBareWorkbench, temporaryFolder } from './client';

test('a worker that dies takes only its own file down, which can be read again', async () => {
  const hub = new Hub();
  const workers: Worker[] = [];
  const recent = new SavedList(join(temporaryFolder(), 'recent.json'), z.string());
  const files = new OpenCheckpoints(hub, recent, undefined, (options) => {
    workers.push(startWorker(options));
    return workers.at(-1)!;
  });
  onTestFinished(() => files.closeAll());
  files.prepare();
  await files.open([fixture('training.pt'), fixture('cuda.pt')]);
  expect(workers).toHaveLength(2);
  await workers[0]!.terminate();

  const [lost, kept] = hub.state.checkpoints;
  expect(lost).toMatchObject({ summary: null, failure: expect.stringContaining('reader stopped') });
  expect((await files.get(kept!.id).rows(0, 5)).total).toBeGreaterThan(1);
  await files.reload(lost!.id);
  expect(hub.state.checkpoints.map(({ failure }) => failure)).toEqual([null, null]);
});

test('a long call tells its progress and can be cancelled', async () => {
  const folder = scratchFolder({ 'big.safetensors': safetensorsOf({ w: [[4096, 2048], (index) => index] }) });
  const { workbench } = await startBareWorkbench();
  await workbench.openCheckpoints([join(folder, 'big.safetensors')]);
  const { engine, socket } = await connect(workbench.url);
  const checkpointId = (await engine.state({})).checkpoints[0]!.id;

  socket.on(
    'message',
    (data) => String(data).includes('"progress"') && void engine.cancelJob({ jobId: 'scan' }),
  );
  await expect(engine.findNonFinite({ checkpointId, jobId: 'scan' })).rejects.toThrow('cancelled');
});
