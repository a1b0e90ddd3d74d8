import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { UsageError } from '../../src/core/errors';
import { measureInThreads } from '../../src/engine/checkpoints/measure-in-threads';
import { WorkerCheckpoint } from '../../src/engine/checkpoints/worker-checkpoint';
import { fixture, openFixture, scratchFolder } from '../support/checkpoints';

async function inWorker(path: string): Promise<WorkerCheckpoint> {
  const checkpoint = await WorkerCheckpoint.open(path);
  onTestFinished(() => checkpoint.close());
  return checkpoint;
}

test('a worker gives rows, values, and the way between rows and opcodes', async () => {
  const checkpoint = await inWorker(fixture('training.pt'));
  const [found] = (await checkpoint.search('RUNNING_VAR')).rows;
  expect(found!.path).toBe("checkpoint['model']['2.running_var']");
  const { position } = await checkpoint.reveal(found!.id);
  expect((await checkpoint.rows(position, 1)).rows).toMatchObject([
    { label: 'running_var', depth: 3, kind: 'tensor' },
  ]);
  expect(await checkpoint.statistics(found!.id)).toMatchObject({ stats: { sum: 2 } });
  expect(await checkpoint.slice(found!.id, [])).toMatchObject({ texts: ['1.0', '1.0'] });

  const opcode = (await checkpoint.opcodeOfRow(found!.id))!;
  const [row] = (await checkpoint.opcodes(opcode.stream, opcode.index, 1)).rows;
  expect([row!.name, (await checkpoint.rowAt(opcode.stream, row!.offset))?.id]).toEqual([
    'REDUCE',
    found!.id,
  ]);
  const { place } = checkpoint.summary.imports.find(({ name }) => name === '__main__.Config')!;
  expect((await checkpoint.rowAt(place.stream, place.offset))?.path).toBe("checkpoint['config']");
});

test('a worker finds NaN and Inf, and compares', async () => {
  const checkpoint = await inWorker(fixture('dtypes.pt'));
  const { rows, unread } = await checkpoint.findNonFinite();
  expect([rows.length, unread]).toEqual([9, 0]);
  expect(rows[0]).toMatchObject({ path: "checkpoint['float64']", nan: 1, inf: 1 });
  expect(await checkpoint.compareWith(fixture('dtypes.safetensors'))).toMatchObject({
    total: 0,
    equalTensors: 18,
  });
});

test('a cancelled export leaves no file, and the worker goes on', async () => {
  const header =
    '\x93NUMPY\x01\0\x50\0' + "{'descr': '<f4', 'fortran_order': False, 'shape': (30000000,)}".padEnd(80);
  const folder = scratchFolder({
    'big.npy': Buffer.concat([Buffer.from(header, 'latin1'), Buffer.alloc(120_000_000)]),
  });
  const checkpoint = await inWorker(join(folder, 'big.npy'));
  const stop = new AbortController();
  const job = { signal: stop.signal, onProgress: () => stop.abort(new Error('cancelled')) };
  await expect(checkpoint.exportTo('0', join(folder, 'out.safetensors'), job)).rejects.toThrow('cancelled');
  expect(readdirSync(folder)).toEqual(['big.npy']);
  expect(await checkpoint.slice('0', [5])).toMatchObject({ values: [0] });
});

test('a missing path and a closed worker each get a sentence', async () => {
  await expect(WorkerCheckpoint.open(fixture('absent.pt'))).rejects.toThrow(UsageError);
  const checkpoint = await inWorker(fixture('views.pt'));
  await checkpoint.close();
  await expect(checkpoint.rows(0, 1)).rejects.toThrow('was closed');
});

test('several threads measure what one does', async () => {
  const checkpoint = await openFixture('dtypes.pt');
  const [one, three] = await Promise.all(
    [1, 3].map((threads) => measureInThreads(checkpoint, fixture('dtypes.pt'), {}, threads)),
  );
  expect(one).toHaveLength(18);
  expect(three).toEqual(one);
});
