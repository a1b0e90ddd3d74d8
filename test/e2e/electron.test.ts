import { writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { _electron } from 'playwright-core';
import { expect, onTestFinished, test } from 'vitest';
import { hasDisplay, installedElectron } from '../../src/cli/electron';
import { NATIVE_KEY } from '../../src/contract/native';
import { builtFolder } from '../support/cli';
import { temporaryFolder } from '../workbench/client';

const executablePath = installedElectron();

test('the real Electron opens a file from its command line, and quits cleanly', async ({ skip }) => {
  const lacks = executablePath ? !hasDisplay() && 'a display' : "Electron's binary (npx install-electron)";
  if (lacks) {
    process.stderr.write(`Skipped the Electron launch test, which needs ${lacks}.\n`);
    return skip();
  }
  const folder = temporaryFolder();
  writeFileSync(join(folder, 'run.pkl'), '(dp0\nVlearning_rate\np1\nF0.5\ns.');
  const app = await _electron.launch({
    executablePath,
    args: [`--user-data-dir=${folder}`, dirname(await builtFolder()), join(folder, 'run.pkl')],
    env: { ...process.env, PICKLEMEND_DATA_DIR: folder },
  });
  onTestFinished(() => app.close());

  const page = await app.firstWindow();
  await page.getByText('learning_rate').first().waitFor();
  const globals = await page.evaluate(
    `[typeof ${NATIVE_KEY}.chooseCheckpoints, typeof require, typeof process]`,
  );
  expect(globals).toEqual(['function', 'undefined', 'undefined']);

  const { origin } = new URL(page.url());
  await app.close();
  await expect(fetch(origin)).rejects.toThrow('fetch failed');
});
