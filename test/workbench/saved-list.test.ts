import { lstatSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { z } from 'zod';
import { SavedList } from '../../src/engine/workbench/saved-list';
import { temporaryFolder } from './client';

test("keeps another workbench's entries", async () => {
  const path = join(temporaryFolder(), 'new', 'list.json');
  const [one, other] = [new SavedList(path, z.string()), new SavedList(path, z.string())];
  for (const [list, item] of [
    [one, 'a'],
    [other, 'b'],
    [one, 'c'],
  ] as const) {
    list.change((items) => [...items, item]);
    await list.settled();
  }
  expect(JSON.parse(readFileSync(path, 'utf8'))).toEqual({ version: 1, items: ['a', 'b', 'c'] });
});

test.each(['{"version": 1, "it', '{"version": 2, "items": ["a"]}', '{"version": 1, "items": [7]}'])(
  'moves %s aside and starts afresh',
  async (text) => {
    const folder = temporaryFolder();
    writeFileSync(join(folder, 'list.json'), text);
    const list = new SavedList(join(folder, 'list.json'), z.string());
    list.change((items) => [...items, 'new']);
    await list.settled();
    expect(await list.read()).toEqual(['new']);
    const aside = readdirSync(folder).find((name) => name.endsWith('.unread'))!;
    expect(readFileSync(join(folder, aside), 'utf8')).toBe(text);
  },
);

test.skipIf(process.platform === 'win32')("never writes over a file that it couldn't read", async () => {
  const path = join(temporaryFolder(), 'list.json');
  // A link to itself can't be read, even by root, but a rename would replace it.
  symlinkSync(path, path);
  const list = new SavedList(path, z.string());
  list.change((items) => [...items, 'new']);
  await list.settled();
  expect([await list.read(), lstatSync(path).isSymbolicLink()]).toEqual([[], true]);
});
