import { readdir, readFile, rename, writeFile } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { installExtension } from '../../src/engine/jupyter/lab-extension';
import { builtFolder } from '../support/cli';
import { temporaryFolder } from '../workbench/client';

vi.mock('node:fs/promises', async (original) => {
  const real = await original<typeof import('node:fs/promises')>();
  return { ...real, rename: vi.fn(real.rename) };
});

test('an upgrade that fails at its last step leaves the earlier extension in place', async () => {
  await builtFolder();
  const data = temporaryFolder();
  vi.stubEnv('JUPYTER_DATA_DIR', data);
  onTestFinished(() => void vi.unstubAllEnvs());
  const folder = await installExtension();
  await writeFile(join(folder, 'earlier.js'), 'kept');

  const move = vi.mocked(rename).getMockImplementation()!;
  vi.mocked(rename).mockImplementation(async (from, to) => {
    const isNewCopy = basename(String(from)) === 'picklemend' && dirname(String(from)) !== dirname(folder);
    if (isNewCopy) throw new Error('the folder is in use');
    return move(from, to);
  });
  await expect(installExtension()).rejects.toThrow('the folder is in use');
  expect(await readFile(join(folder, 'earlier.js'), 'utf8')).toBe('kept');
  expect(await readdir(data)).toEqual(['labextensions']);
});
