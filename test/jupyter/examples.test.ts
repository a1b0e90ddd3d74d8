import { existsSync } from 'node:fs';
import { expect, test } from 'vitest';
import { listExamples, startExample } from '../../src/engine/examples';
import { testPython } from '../support/python';

// Those that need an ML library are in test/ml.
test.each(listExamples().filter(({ needs }) => needs.length === 0))(
  '$id trains, fails to save, and leaves nothing behind',
  async ({ id }) => {
    const example = await startExample(id, { python: await testPython() });
    let printed = '';
    const error = await example.run((text) => (printed += text)).finally(example.close);
    expect(printed).toContain('epoch');
    expect(error?.message).toMatch(/pickle/i);
    expect(existsSync(example.folder)).toBe(false);
  },
);

test('an unknown example lists the known ones', async () => {
  await expect(startExample('nope')).rejects.toThrow(/choose from lambda-feature/);
});
