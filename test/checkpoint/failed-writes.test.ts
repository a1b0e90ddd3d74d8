import { spawnSync } from 'node:child_process';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { fixture, scratchFolder } from '../support/checkpoints';
import { builtFolder } from '../support/cli';

/** A limit on the size of files stands for a full disk. */
async function runWithNoRoom(folder: string, ...args: string[]) {
  const cli = join(await builtFolder(), 'main', 'cli.js');
  return spawnSync('sh', ['-c', 'ulimit -f 0 && exec "$@"', 'sh', process.execPath, cli, ...args], {
    cwd: folder,
    env: { ...process.env, JUPYTER_DATA_DIR: folder },
    encoding: 'utf8',
  });
}

describe.skipIf(process.platform === 'win32')('where nothing can be written', () => {
  test.each(['out.safetensors', 'out.json'])('export keeps the %s that it was to replace', async (name) => {
    const folder = scratchFolder({ [name]: 'older' });
    const run = await runWithNoRoom(folder, 'export', fixture('state_dict.pt'), '-o', name, '--force');
    expect([run.status, run.stderr]).toEqual([1, expect.stringContaining(`${name} can't be written`)]);
    expect([readdirSync(folder), readFileSync(join(folder, name), 'utf8')]).toEqual([[name], 'older']);
  });

  test('lab install keeps the earlier version', async () => {
    const earlier = join('labextensions', 'picklemend', 'package.json');
    const folder = scratchFolder({ [earlier]: 'older' });
    const run = await runWithNoRoom(folder, 'lab', 'install');
    expect([run.status, run.stderr]).toEqual([1, expect.stringContaining("can't be put in")]);
    expect(readdirSync(folder)).toEqual(['labextensions']);
    expect(readFileSync(join(folder, earlier), 'utf8')).toBe('older');
  });
});
