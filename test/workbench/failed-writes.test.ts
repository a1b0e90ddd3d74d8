import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { z } from 'zod';
import { SavedList } from '../../src/engine/workbench/saved-list';
import { scratchFolder } from '../support/checkpoints';

vi.mock('node:fs/promises', async (original) => ({
  ...(await original<object>()),
  async writeFile(path: string, text: string) {
    writeFileSync(path, text.slice(0, 5));
    throw new Error('no space left on device');
  },
}));

test('on a full disk a saved list stays as it was, and warns once', async () => {
  const warn = vi.spyOn(console, 'error').mockImplementation(() => {});
  onTestFinished(() => warn.mockRestore());
  const text = '{"version":1,"items":["a"]}';
  const folder = scratchFolder({ 'list.json': text });
  const list = new SavedList(join(folder, 'list.json'), z.string());
  for (const item of ['b', 'c']) list.change((items) => [...items, item]);
  await list.settled();
  expect([readdirSync(folder), readFileSync(join(folder, 'list.json'), 'utf8')]).toEqual([
    ['list.json'],
    text,
  ]);
  expect(warn.mock.calls).toEqual([[expect.stringContaining('no space left')]]);
});
