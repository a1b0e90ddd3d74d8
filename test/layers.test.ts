import { spawnSync } from 'node:child_process';
import { copyFile, mkdir, mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { dirname, join, resolve } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';

/** The project's lint rules on one file, in a scratch project. */
async function lint(path: string, code: string): Promise<string> {
  const cwd = await mkdtemp(join(tmpdir(), 'picklemend-layers-'));
  onTestFinished(() => rm(cwd, { recursive: true }));
  await copyFile('.oxlintrc.json', join(cwd, '.oxlintrc.json'));
  await mkdir(dirname(join(cwd, path)), { recursive: true });
  await writeFile(join(cwd, path), code);
  const oxlint = resolve('node_modules/oxlint/bin/oxlint');
  const { status, stdout } = spawnSync(process.execPath, [oxlint], { cwd, encoding: 'utf8' });
  return status === 0 ? 'passes' : stdout;
}

test.each([
  ['src/core/pickle/a.ts', "export type { Problem } from '../../kernel/problem';"],
  ['src/core/a.ts', "import 'node:fs';"],
  ['src/kernel/a.ts', "await import('../engine/examples');"],
  ['src/engine/a.ts', "export { app } from 'electron';"],
  ['src/renderer/views/a.tsx', "export * from '../../engine/examples';"],
])('the layer check refuses %s: %s', async (path, code) => {
  expect(await lint(path, code)).toContain('no-restricted-imports');
});

test('the layer check lets an import point down', async () => {
  expect(await lint('src/engine/a.ts', "import 'node:fs';\nexport * from '../kernel/server';")).toBe(
    'passes',
  );
});
