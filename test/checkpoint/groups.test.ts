import fc from 'fast-check';
import { expect, test } from 'vitest';
import { foundRow, search } from '../../src/core/checkpoint/tree/find';
import { withGroups } from '../../src/core/checkpoint/tree/grouped';
import { Tree } from '../../src/core/checkpoint/tree/tree';
import { Weights } from '../../src/core/checkpoint/tree/weights';
import type { Value } from '../../src/core/checkpoint/values/value';
import { keyTo, walk } from '../../src/core/checkpoint/values/walk';
import { at, labelsOf, openBytes, openFixture, pythonBytes } from '../support/checkpoints';
import { safetensorsOf } from '../support/safetensors';

async function withKeys(keys: string[]) {
  const bytes = safetensorsOf(Object.fromEntries(keys.map((key) => [key, [[2, 3], (index) => index]])));
  return (await openBytes(bytes)).contents;
}

test('grouping keeps every tensor, with its key and its Python path', async () => {
  const key = fc.array(fc.constantFrom('a', 'ab', '', 'x0', "'"), { minLength: 1, maxLength: 4 });
  const tensorsOf = (root: Value) =>
    [...walk(root)].flatMap((visit) => (visit.value.tensor ? `${keyTo(visit)} ${foundRow(visit).path}` : []));
  await fc.assert(
    fc.asyncProperty(fc.array(key, { minLength: 1, maxLength: 12 }), async (keys) => {
      const { root } = await withKeys(keys.map((parts) => parts.join('.')));
      expect(tensorsOf(withGroups(root)).sort()).toEqual(tensorsOf(root).sort());
    }),
    { seed: 5 },
  );
});

test('a group has a row only where keys part, and has its own path and weight', async () => {
  const contents = await withKeys(['net.layers.0.w', 'net.layers.0.b', 'net.layers.1.w', 'head.w']);
  const root = withGroups(contents.root);
  expect(labelsOf(root)).toEqual(['net.layers', 'head.w']);
  expect(labelsOf(at(root, 'net.layers'))).toEqual(['0', '1.w']);
  const tree = new Tree(root);
  expect((await tree.details('0.0.0')).path).toBe(
    "{k: v for k, v in checkpoint.items() if k.startswith('net.layers.0.')}",
  );
  expect(labelsOf(tree.valueOf('0.0.0').plain!)).toEqual(['net.layers.0.w', 'net.layers.0.b']);
  expect((await search(root, 'layers.0.b')).rows.map(({ id }) => id)).toEqual(['0.0.0.1']);
  expect(await new Weights(root, contents).ofRows(['0', '0.0', '0.0.0', '0.7'], undefined)).toEqual([
    { parameters: 24, bytes: 96 },
    { parameters: 18, bytes: 72 },
    { parameters: 12, bytes: 48 },
    null,
  ]);
});

test.each(['training.pt', 'views.pt', 'module.pt'])(
  "%s's top row weighs what its summary says",
  async (name) => {
    const { contents, summary } = await openFixture(name);
    const [top] = await new Weights(withGroups(contents.root), contents).ofRows(['0'], undefined);
    expect(top!.parameters).toBe(summary.parameters);
  },
);

test.each([2, 5])('tiles weigh plain values, and a shared one once, in protocol %i', async (protocol) => {
  const value = "{'small': 'x' * 100, 'blob': b'y' * 50_000, 'texts': [t, t, t, 'z' * 9000]}";
  const { contents } = await openBytes(
    await pythonBytes(`pickle.dumps(${value}, ${protocol})`, "t = 'w' * 700"),
  );
  const top = await new Weights(contents.root, contents).tiles(contents.root, '0', {});
  expect(top.children.map(({ id, label, bytes }) => [id, label, bytes])).toEqual([
    ['0.1', 'blob', 50_000],
    ['0.2', 'texts', 9700],
    ['0.0', 'small', 100],
  ]);
  expect(top.children[1]!.children.map(({ id }) => id)).toEqual(['0.2.3', '0.2.0']);
});
