import fc from 'fast-check';
import { expect, test } from 'vitest';
import { memorySource } from '../../src/core/checkpoint/bytes/sources';
import { dtypeNamed } from '../../src/core/checkpoint/tensors/dtypes';
import { isNumeric } from '../../src/core/checkpoint/tensors/elements';
import { listTensors } from '../../src/core/checkpoint/tensors/list';
import { sliceOf } from '../../src/core/checkpoint/tensors/slice';
import { HISTOGRAM_BINS, statisticsOf } from '../../src/core/checkpoint/tensors/statistics';
import { packedData, type Tensor } from '../../src/core/checkpoint/tensors/tensor';
import { readNumbers } from '../../src/core/checkpoint/tensors/values';
import { at, openFixture } from '../support/checkpoints';

function tensorOf(name: string, shape: number[], array: ArrayBufferView, fortran = false): Tensor {
  const dtype = dtypeNamed(name)!;
  return {
    type: 'Tensor',
    dtype,
    shape,
    device: 'cpu',
    data: packedData(dtype, shape, memorySource(new Uint8Array(array.buffer)), { fortran }),
  };
}

/** The same figures, the slow and plain way. */
async function expectPlainStatistics(tensor: Tensor, name: string): Promise<void> {
  const all = Array.from(await readNumbers(tensor));
  const finite = all.filter(Number.isFinite);
  const sum = finite.reduce((a, b) => a + b, 0);
  const [min, max] = [
    finite.reduce((a, b) => Math.min(a, b), Infinity),
    finite.reduce((a, b) => Math.max(a, b), -Infinity),
  ];
  const std = Math.sqrt(finite.reduce((a, b) => a + (b - sum / finite.length) ** 2, 0) / (finite.length - 1));
  const histogram = Array(HISTOGRAM_BINS).fill(0);
  for (const value of finite)
    histogram[
      Math.min(HISTOGRAM_BINS - 1, Math.floor(((value - min) / (max - min || 1)) * HISTOGRAM_BINS))
    ]++;
  const nan = all.filter(Number.isNaN).length;
  const close = (value: number) =>
    Number.isNaN(value) ? null : expect.closeTo(value, 8 - Math.log10(Math.abs(value) + 1));
  expect(await statisticsOf(tensor), name).toEqual({
    count: all.length,
    zeros: all.filter((value) => value === 0).length,
    nan,
    inf: all.length - finite.length - nan,
    min: close(min),
    max: close(max),
    sum: close(sum),
    mean: close(sum / finite.length),
    std: close(std),
    histogram,
  });
}

test.each(['dtypes.pt', 'views.pt', 'layouts.pt'])('statistics of each tensor in %s', async (name) => {
  const readable = listTensors((await openFixture(name)).contents).filter(
    ({ tensor }) => isNumeric(tensor.dtype) && tensor.data.layout !== 'none',
  );
  expect(readable.length).toBeGreaterThan(6);
  for (const { tensor, key } of readable) await expectPlainStatistics(tensor, key);
});

test('statistics over many blocks, by pattern and by value, with a large mean', async () => {
  const count = 700_001;
  await expectPlainStatistics(
    tensorOf(
      'float16',
      [count],
      Uint16Array.from({ length: count }, (_, i) => i * 7919),
    ),
    'float16',
  );
  await expectPlainStatistics(
    tensorOf(
      'int8',
      [count],
      Int8Array.from({ length: count }, (_, i) => i * 31),
    ),
    'int8',
  );
  await expectPlainStatistics(
    tensorOf(
      'float64',
      [count],
      Float64Array.from({ length: count }, (_, i) => 1e9 + (i % 1000) + i / 1e4),
    ),
    'float64',
  );
});

test('statistics report progress and stop when cancelled', async () => {
  const tensor = tensorOf('float32', [2 ** 21], new Float32Array(2 ** 21));
  const seen: number[] = [];
  await statisticsOf(tensor, { onProgress: (done, total) => seen.push(done / total) });
  expect([seen.length > 4, seen.at(-1)]).toEqual([true, 1]);
  const stop = new AbortController();
  await expect(
    statisticsOf(tensor, { signal: stop.signal, onProgress: () => stop.abort(new Error('stop')) }),
  ).rejects.toThrow('stop');
});

test('any slice of a large transposed or chunked tensor is right', async () => {
  const [rows, columns] = [700, 900];
  const numbered = (height: number, first: number) =>
    Int32Array.from(
      { length: height * columns },
      (_, i) => (first + (i % height)) * columns + Math.floor(i / height),
    );
  const transposed = tensorOf('int32', [rows, columns], numbered(rows, 0), true);
  const chunks = [
    [0, 300],
    [300, 400],
  ].map(([first, height]) => ({
    offsets: [first!, 0],
    tensor: tensorOf('int32', [height!, columns], numbered(height!, first!), true),
  }));
  const range = fc.record({ start: fc.nat(950), stop: fc.nat(950), step: fc.integer({ min: 7, max: 300 }) });
  const indices = ({ start, stop, step }: { start: number; stop: number; step: number }, size: number) =>
    [...Array(size).keys()].filter((i) => i >= start && i < stop && (i - start) % step === 0);
  await fc.assert(
    fc.asyncProperty(range, range, async (a, b) => {
      const wanted = indices(a, rows).flatMap((row) =>
        indices(b, columns).map((column) => row * columns + column),
      );
      for (const tensor of [transposed, { ...transposed, data: { layout: 'chunks', chunks } } as Tensor])
        expect((await sliceOf(tensor, [a, b])).values).toEqual(wanted);
    }),
    { seed: 1, numRuns: 60 },
  );
});

test('a slice spells its values exactly, and refuses a wrong index', async () => {
  const { root } = (await openFixture('numpy_p5.pkl')).contents;
  expect((await sliceOf(at(root, 'text').tensor!, [])).texts).toEqual(["'a'", "'été'"]);
  expect((await sliceOf(at(root, 'dates').tensor!, [])).texts).toEqual(['2024-02-29']);
  expect((await sliceOf(tensorOf('int64', [1], BigInt64Array.of(2n ** 62n + 1n)), [0])).texts).toEqual([
    '4611686018427387905',
  ]);
  expect(await sliceOf(tensorOf('float32', [1, 2], Float32Array.of(0.1, NaN)), [0])).toEqual({
    shape: [2],
    values: [Math.fround(0.1), null],
    texts: ['0.1', 'nan'],
  });
  await expect(sliceOf(at(root, 'c').tensor!, [3])).rejects.toThrow(
    'Axis 0 takes whole numbers from 0 to 2.',
  );
  const frame = (await openFixture('frame.pkl')).contents.root;
  expect((await sliceOf(at(frame, 'c').tensor!, [])).values).toEqual([5, 6]);
});
