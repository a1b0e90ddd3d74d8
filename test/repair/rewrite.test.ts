import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { memorySource } from '../../src/core/checkpoint/bytes/sources';
import { Decoder } from '../../src/core/pickle/decoder';
import { Role, type Graph } from '../../src/core/pickle/graph';
import { rewrite } from '../../src/core/pickle/rewrite';
import { firstUnexpected } from '../../src/core/pickle/rewrite-check';
import { Edits } from '../../src/core/pickle/rewrite-edits';
import { writeRepair } from '../../src/engine/repair/repair';
import { pythonOutput, scratchFolder } from '../support/checkpoints';
import { testPython } from '../support/python';

const COUNT = 120;

test("random pickles load as expected in Python's C and pure unpicklers", async () => {
  const python = await testPython();
  const run = (action: string, folder: string) =>
    execFileSync(python, [join(import.meta.dirname, 'random_rewrites.py'), action, folder, `${COUNT}`], {
      encoding: 'utf8',
    });
  const [input, output] = [scratchFolder(), join(scratchFolder(), 'repaired')];
  run('write', input);
  await writeRepair(input, output, {
    toCpu: true,
    stripPrefix: 'module.',
    renames: [
      { from: 'old', to: 'a_longer_name' },
      { from: 'old.Config', to: 'lib.S' },
    ],
  });
  const verdicts = run('check', output).trim().split(/\r?\n/);
  expect(verdicts).toHaveLength(3 * COUNT);
  expect(verdicts.filter((line) => !line.endsWith('True'))).toEqual([]);
  // The comparison can fail: no original passes it.
  expect(run('check', input)).not.toContain('True');
}, 120_000);

async function decoded(pickle: string): Promise<Graph> {
  const decoder = new Decoder(memorySource(Buffer.from(pickle, 'latin1')));
  expect((await decoder.decode(0)).damage).toBeNull();
  return decoder.finish();
}

// One string, pushed by its literal, a DUP, a GET, and a GET of a slot that was filled from that GET.
const SHARED = '(Vold\np0\n2g0\np7\ng7\nl.';

test.each([0, 1, 2, 3])('only use %i of a shared string changes', async (index) => {
  const graph = await decoded(SHARED);
  const edits = new Edits();
  edits.replace(graph.pickles[0]!.root, Role.Items, index, 'new');
  const made = await rewrite(graph, edits);
  const hex = Buffer.from(await made.read(0, made.size)).toString('hex');
  const loaded = await pythonOutput(
    'import pickle, sys; print(*pickle.loads(bytes.fromhex(sys.argv[1])))',
    hex,
  );
  expect(loaded.toString().trim().split(' ')).toEqual(['old', 'old', 'old', 'old'].with(index, 'new'));
});

test.each([
  ['a changed use that was not asked for', SHARED, '(Vnew\np0\n2g0\np7\ng7\nl.'],
  ['a shifted memo slot', '(I1\n\x94I2\n\x94h\x01l.', '(I1\n\x94\x94I2\n\x94h\x01l.'],
  ['a list that is no longer shared', '(]q\0h\0l.', '(]q\0]l.'],
  ['another global', 'ca\nb\n.', 'ca\nc\n.'],
])('the check finds %s', async (_what, before, after) => {
  const old = await decoded(before);
  expect(firstUnexpected(old, await decoded(before), new Edits())).toBeUndefined();
  expect(firstUnexpected(old, await decoded(after), new Edits())).toBeTypeOf('number');
});
