import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { inspect } from 'node:util';
import { expect, onTestFinished, test } from 'vitest';
import { explain, openCheckpoint, repair, UserError } from '../../src';
import { fixture, fixtureBytes } from '../support/checkpoints';
import { temporaryFolder } from '../workbench/client';

type Expected = Record<string, Record<string, { dtype: string; values?: string[] | null }>>;
const expected: Expected = JSON.parse(readFileSync(fixture('expected.json'), 'utf8'));

async function open(path: string | URL) {
  const checkpoint = await openCheckpoint(path);
  onTestFinished(() => checkpoint.close());
  return checkpoint;
}

function written(bytes: Uint8Array | string): string {
  const path = join(temporaryFolder(), 'file');
  writeFileSync(path, bytes);
  return path;
}

test.each(['dtypes.pt', 'views.pt', 'layouts.pt', 'training.pt', 'fortran.npy'])(
  'the typed arrays of %s hold the values that its writer had',
  async (name) => {
    const checkpoint = await open(fixture(name));
    const real = Object.entries(expected[name]!).filter(
      ([, { dtype, values }]) => values && !dtype.startsWith('complex'),
    );
    expect(real.length).toBeGreaterThan(0);
    for (const [key, { values }] of real) {
      const array = await (await checkpoint.tensor(key)).toTypedArray();
      const wanted = values!.map((text) => Number(text.replace('inf', 'Infinity')));
      expect([...array].map(Number), key).toEqual(wanted);
    }
  },
);

test('each dtype has its own kind of array', async () => {
  const checkpoint = await open(pathToFileURL(fixture('dtypes.pt')));
  const arrayOf = async (key: string) => (await checkpoint.tensor(key)).toTypedArray();
  expect(await arrayOf('int64')).toEqual(BigInt64Array.of(0n, -3n, 100n));
  expect(await arrayOf('int8')).toEqual(Int8Array.of(0, -3, 100));
  expect(await arrayOf('complex64')).toEqual(Float32Array.of(0, 0, -3, 0, 100, 0));
  expect(await arrayOf('bfloat16')).toBeInstanceOf(Float32Array);
});

test('a tensor of several blocks arrives whole', async () => {
  const values = Float32Array.from({ length: 700_001 }, (_, index) => index);
  const entry = { dtype: 'F32', shape: [values.length], data_offsets: [0, values.byteLength] };
  const header = Buffer.from(JSON.stringify({ w: entry }));
  const length = new Uint8Array(BigUint64Array.of(BigInt(header.length)).buffer);
  const checkpoint = await open(written(Buffer.concat([length, header, new Uint8Array(values.buffer)])));
  const tensor = await checkpoint.tensor('w');
  expect(Buffer.from((await tensor.toTypedArray()).buffer).equals(Buffer.from(values.buffer))).toBe(true);
  expect(await tensor.statistics()).toMatchObject({ max: 700_000, zeros: 1 });
  expect(String(tensor)).toContain('Shown: [:8]');
});

test('gives plain values, and names what is wrong with a call', async () => {
  const checkpoint = await open(fixture('training.pt'));
  expect(await checkpoint.value('args')).toMatchObject({ lr: 0.1 });
  await expect(checkpoint.tensor('epoch')).rejects.toThrow('epoch is no tensor');
  await expect(checkpoint.value('nowhere')).rejects.toThrow(UserError);
  await expect(openCheckpoint(7 as never)).rejects.toThrow('must be a path');
  const tensor = await checkpoint.tensor("['model']['0.bias']");
  await checkpoint.close();
  await expect(tensor.toTypedArray()).rejects.toThrow('was closed');
});

test('a damaged file opens, with its diagnosis', async () => {
  const checkpoint = await open(written(fixtureBytes('state_dict.pt').subarray(0, 900)));
  expect(checkpoint).toMatchObject({ complete: false, diagnoses: [{ cause: 'truncated' }] });
  expect(inspect(checkpoint)).toContain('[truncated]');
});

test('text from a file or a log stays text', async () => {
  const checkpoint = await open(written('(dp0\nV<img src=x>\\u001b[2J\np1\nV</td><script>\np2\ns.'));
  const diagnoses = await explain("ModuleNotFoundError: x\n_pickle.UnpicklingError: invalid load key, '<'.");
  expect(checkpoint.toHtml()).toContain('&#60;img src=x&#62;');
  expect(checkpoint.toHtml()).not.toMatch(/<(img|script)/);
  expect(String(checkpoint)).not.toContain('\u001b');
  expect(diagnoses[0]!.toHtml()).toContain('&#60;');
  expect(JSON.parse(JSON.stringify(diagnoses))[0].cause).toBe('not-a-checkpoint');
  expect(await explain(Buffer.from('ZeroDivisionError: division by zero'))).toEqual([]);
});

test("repair takes a diagnosis's own fix, and refuses a mistyped option", async () => {
  const input = fixture('cuda.pt');
  const output = join(temporaryFolder(), 'cpu.pt');
  await expect(repair(input, { output, toCPU: true } as never)).rejects.toThrow('toCPU');
  const fixes = (await open(input)).diagnoses.flatMap((diagnosis) => diagnosis.fixes);
  await repair(input, { output, ...fixes.find((fix) => fix.repair)!.repair });
  expect(new Set((await open(output)).tensors.map(({ device }) => device))).toEqual(new Set(['cpu']));
  await expect(repair(input, { output, toCpu: true })).rejects.toThrow(UserError);
});
