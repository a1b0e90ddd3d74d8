import { expect, test } from 'vitest';
import { misread, provoke } from '../logs/provoked';
import { mlPython } from '../support/python';

test('explains what the libraries raise', async () => {
  const libraries = [
    'IPython',
    'torch',
    'weights_only',
    'joblib',
    'dill',
    'numpy',
    'pandas',
    'sklearn',
    'safetensors',
  ];
  const cases = await provoke(await mlPython(), libraries);
  expect(cases.length).toBeGreaterThan(180);
  expect(misread(cases)).toEqual([]);
}, 600_000);
