import { execFileSync } from 'node:child_process';
import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { writeRepair } from '../../src/engine/repair/repair';
import { scratchFolder } from '../support/checkpoints';
import { mlPython } from '../support/python';

test('torch, pickle, dill and joblib load repaired files, mapped and not', async () => {
  const python = await mlPython();
  const run = (action: string, folder: string) =>
    execFileSync(python, [join(import.meta.dirname, 'repaired_files.py'), action, folder], {
      encoding: 'utf8',
    });
  const [input, output] = [scratchFolder(), join(scratchFolder(), 'repaired')];
  run('write', input);
  await writeRepair(input, output, { toCpu: true, stripPrefix: 'module.' });
  expect(run('check', output).trim().split(/\r?\n/)).toEqual(readdirSync(input).toSorted());
}, 600_000);
