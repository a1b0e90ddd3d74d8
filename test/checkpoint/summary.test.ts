import { expect, test } from 'vitest';
import { at, labelsOf, openBytes, openFixture, pythonBytes } from '../support/checkpoints';

const told = async (name: string) =>
  (await openFixture(name)).summary.diagnoses.map(({ cause, subject }) => [cause, subject]);

test.each([
  ['state_dict.pt', []],
  ['legacy.pt', []],
  ['distributed', []],
  ['sklearn.joblib', []],
  ['cuda.pt', [['device', 'cuda:0']]],
  ['data_parallel.pt', [['key-mismatch', 'module.']]],
  ['protocol4.pt', [['weights-only', undefined]]],
  [
    'training.pt',
    [
      ['weights-only', '__main__.Config'],
      ['missing-global', '__main__.Config'],
    ],
  ],
])('what would stop %s from loading', async (name, causes) => {
  expect(await told(name)).toEqual(causes);
});

test('the summary is plain JSON with the facts that fixes need', async () => {
  const { summary } = await openFixture('training.pt');
  expect(JSON.parse(JSON.stringify(summary))).toEqual(summary);
  expect(summary).toMatchObject({
    protocol: 2,
    topLevel: { type: 'dict', keys: ['model', 'epoch', 'args', 'best', 'config'] },
    stateDicts: [{ keys: ['model'], prefix: null }],
    weightsOnly: {
      refusedGlobals: [
        '__main__.Config',
        'argparse.Namespace',
        'numpy._core.multiarray.scalar',
        'numpy.dtype',
      ],
      builtClasses: ['numpy.dtypes.Float64DType'],
      refusedOpcodes: [],
    },
  });
  expect((await openFixture('protocol4.pt')).summary.weightsOnly?.refusedOpcodes).toContain('FRAME');
});

test.each(['nested_p2.pkl', 'nested_p4.pkl'])(
  '%s has nested storages, whose imports count too',
  async (name) => {
    const { summary } = await openFixture(name);
    expect(summary).toMatchObject({ nestedStorages: true, devices: ['cuda:0'], weightsOnly: null });
    expect(summary.imports.filter(({ nested }) => nested).map((facts) => facts.name)).toEqual([
      'torch.FloatStorage',
      'torch.LongStorage',
    ]);
    expect(summary.diagnoses[0]!.explanation).toContain('`map_location` does not reach');
  },
);

test("Python 2's strings and names, and a name that moved", async () => {
  const { summary, contents } = await openBytes(
    "(lp0\nS'caf\\xe9'\naS'plain'\nacpandas.core.indexes.numeric\nInt64Index\nac__builtin__\nxrange\na.",
  );
  expect(summary.globals).toEqual(['builtins.range', 'pandas.core.indexes.numeric.Int64Index']);
  expect(summary.diagnoses.map(({ cause }) => cause)).toEqual(['missing-module', 'python2']);
  expect(['0', '1'].map((label) => at(contents.root, label).preview())).toEqual(["b'caf\\xe9'", "'plain'"]);
});

test('the writer is named where the file tells', async () => {
  expect((await openFixture('sklearn.joblib')).summary.writers).toEqual([
    expect.stringMatching(/^scikit-learn 1\.\d+/),
    'numpy 2',
  ]);
});

test.each(['familiar_p0.pkl', 'familiar_p4.pkl'])(
  'familiar values read as themselves in %s',
  async (name) => {
    const { root } = (await openFixture(name)).contents;
    const shown = Object.fromEntries(
      labelsOf(root).map((label) => [label, `${at(root, label).type} ${at(root, label).preview()}`]),
    );
    expect(shown).toEqual({
      ordered: 'OrderedDict 1 item',
      counter: 'Counter 2 items',
      when: 'datetime 2024-02-29 13:05:09.000250 UTC-05:00',
      span: 'timedelta 2 days, 1:02:05',
      path: "PurePosixPath '/data/run 1'",
      decimal: 'Decimal 1.10',
      id: 'UUID 00000000-0000-0000-0000-000000abcdef',
      enum: '__main__.Colour Colour(1)',
      scalar: 'numpy.float32 0.1',
      bytes: "bytes b'\\xff\\x00a'",
      set: expect.stringMatching(/^set (1 item|\{3\})$/),
      device: 'torch.device cuda:1',
      config: '__main__.Config 2 fields',
    });
  },
);

test('a module reads as its layers, and a DataFrame as its columns', async () => {
  const module = (await openFixture('module.pt')).contents.root;
  expect([module.preview(), at(module, '0').preview()]).toEqual([
    '3 layers',
    'in_features=3, out_features=2',
  ]);
  expect(labelsOf(at(module, '0'))).toEqual(['weight', 'bias', 'training', 'in_features', 'out_features']);
  const frame = (await openFixture('frame.pkl')).contents.root;
  expect(labelsOf(frame)).toEqual(['a', 'name', 'b', 'c', 'n', 'index', '_mgr']);
  expect(at(frame, 'name', '1').preview()).toBe("'y'");
});

test.each(['dill.pkl', 'cloudpickle.pkl'])('code in %s shows with its name, file and line', async (name) => {
  const { root } = (await openFixture(name)).contents;
  expect([at(root, 'function').type, at(root, 'function').preview(), at(root, 'instance').type]).toEqual([
    'function by value',
    'double from train.py, line 3',
    'Local',
  ]);
});

test('slots, arguments and several pickles in a row all show', async () => {
  const setup =
    "import collections\nclass Slotted:\n  __slots__ = ['a']\ns = Slotted(); s.a = 1\nPoint = collections.namedtuple('Point', 'x y')";
  const { root } = (
    await openBytes(await pythonBytes('pickle.dumps(s) + pickle.dumps(Point(5, 6), 2)', setup))
  ).contents;
  expect([root.type, labelsOf(at(root, '0')), at(root, '1').preview()]).toEqual([
    'pickles',
    ['a'],
    '__main__.Point(5, 6)',
  ]);
});
