import { expect, test } from 'vitest';
import { compare } from '../../src/core/checkpoint/compare/compare';
import { planExport } from '../../src/core/checkpoint/export/export';
import { labelsOf, openBytes } from '../support/checkpoints';

// What numpy writes for `np.ma.array([1, 2], mask, dtype='u1')`, without the memo.
const maskedArray = (mask: string) =>
  'cnumpy.ma.core\n_mareconstruct\n(cnumpy.ma\nMaskedArray\ncnumpy\nndarray\nK\0\x85Vb\ntR(K\x01K\x02\x85' +
  `cnumpy\ndtype\n(Vu1\n\x89\x88tR(K\x03V|\nNNNI-1\nI-1\nK\0tb\x89C\x02\x01\x02C\x02${mask}Ntb.`;

test('masked arrays that differ only in their masks differ', async () => {
  const [a, b] = [await openBytes(maskedArray('\0\x01')), await openBytes(maskedArray('\0\0'))];
  expect((await compare(a.contents, b.contents)).differences).toMatchObject([
    { path: '.mask', kind: 'value', change: { changed: 1, count: 2 } },
  ]);
});

test('an export says that it leaves the mask behind', async () => {
  const { root } = (await openBytes(maskedArray('\0\x01'))).contents;
  expect((await planExport(root, 'npy')).notes).toEqual([expect.stringContaining('attribute mask')]);
});

test.each([
  ['N', []],
  ['(Vnote\nK\x01d', ['note']],
])("a tensor subclass's state %j shows as %j", async (state, labels) => {
  const { root } = (
    await openBytes(
      'ctorch._tensor\n_rebuild_from_type_v2\n(ctorch._utils\n_rebuild_meta_tensor_no_storage\n' +
        `c__main__\nSub\n(ctorch\nfloat32\nK\x02\x85K\x01\x85\x89t${state}tR.`,
    )
  ).contents;
  expect([root.tensor?.type, labelsOf(root)]).toEqual(['__main__.Sub', labels]);
});

test.each([
  ['no', '\x8f', []],
  ["protocol 2's", 'c__builtin__\nset\n(Vids\nl\x85R', [expect.stringContaining('lacks ids, so')]],
  ["protocol 4's", '\x8f(Vids\n\x90', [expect.stringContaining('lacks ids, so')]],
])('the export of a whole model notes %s non-persistent buffers', async (_, set, notes) => {
  const array = maskedArray('\0\0')
    .slice(0, -1)
    .replace('ma.core\n_mareconstruct', 'core.multiarray\n_reconstruct');
  const { root } = (
    await openBytes(
      `c__main__\nNet\n)\x81(V_parameters\n}V_buffers\n(Vids\n${array}dV_modules\n}V_non_persistent_buffers_set\n${set}db.`,
    )
  ).contents;
  expect(await planExport(root, 'safetensors')).toMatchObject({ tensors: 1, notes });
});
