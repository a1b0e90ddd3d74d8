import { expect, test } from 'vitest';
import { isNumeric } from '../../src/core/checkpoint/tensors/elements';
import { listTensors } from '../../src/core/checkpoint/tensors/list';
import { readNumbers } from '../../src/core/checkpoint/tensors/values';
import { floatText } from '../../src/core/checkpoint/values/python-text';
import { fixtureBytes, openFixture } from '../support/checkpoints';

const expected: Record<string, unknown> = JSON.parse(String(fixtureBytes('expected.json')));

test.each(Object.keys(expected))('%s holds the values that its writer was given', async (name) => {
  const { summary, contents } = await openFixture(name);
  expect(summary.damage).toBeNull();
  const found: Record<string, unknown> = {};
  for (const { key, tensor } of listTensors(contents)) {
    const { shape, dtype, device, data } = tensor;
    const values =
      isNumeric(dtype) && data.layout !== 'none' ? Array.from(await readNumbers(tensor), floatText) : null;
    found[key] = { shape, dtype: dtype.name, device, values };
  }
  expect(found).toEqual(expected[name]);
});

test.each([
  ['state_dict.pt', 'torch zip', null],
  ['legacy.pt.xz', 'torch legacy', 'xz'],
  ['script.pt', 'TorchScript', null],
  ['lz4.joblib', 'joblib', 'lz4'],
  ['arrays.npz', 'npz', null],
  ['dtypes.safetensors', 'safetensors', null],
  ['dill.pkl', 'dill', null],
  ['cloudpickle.pkl', 'cloudpickle', null],
])('%s is %s', async (name, format, compression) => {
  expect((await openFixture(name)).summary).toMatchObject({ format, compression });
});

test('tied weights count once among the parameters', async () => {
  // Four whole views of one storage, a strided one, an expanded one and a scalar.
  expect((await openFixture('views.pt')).summary).toMatchObject({
    tensorCount: 7,
    parameters: 24 + 6 + 8 + 1,
  });
});
