import { execFileSync } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { expect, test } from 'vitest';
import { childrenOf, type Value } from '../../src/core/checkpoint/values/value';
import { OPCODES } from '../../src/core/pickle/opcodes';
import { python3Name } from '../../src/core/pickle/python2-names';
import { openBytes, pythonOutput } from '../support/checkpoints';
import { testPython } from '../support/python';

const SEEDS = process.env.PICKLEMEND_SEEDS ?? '60';

async function describe(value: Value, seen: Map<number, number>): Promise<unknown> {
  const { type } = value;
  if (value.scalar) {
    const scalar = await value.scalar(Infinity);
    if (type === 'float')
      return [
        type,
        Buffer.from(Float64Array.of(scalar as number).buffer)
          .reverse()
          .toString('hex'),
      ];
    return [type, type === 'int' ? String(scalar) : scalar];
  }
  if (['list', 'dict', '__main__.Plain'].includes(type)) {
    const { node } = value.place!;
    if (seen.has(node)) return ['seen', seen.get(node)];
    seen.set(node, seen.size);
  }
  const children = [];
  for (const child of childrenOf(value)) children.push([child.label, await describe(child.value, seen)]);
  return [type, children];
}

test('random object graphs decode to what CPython pickled, at every protocol', async () => {
  const script = fileURLToPath(new URL('random_graphs.py', import.meta.url));
  const output = execFileSync(await testPython(), [script, SEEDS], { maxBuffer: 2 ** 29, encoding: 'utf8' });
  const lines = output.trim().split('\n');
  expect(lines).toHaveLength(Number(SEEDS) * 6);
  for (const line of lines) {
    const [seed, protocol, hex, wanted] = JSON.parse(line);
    const { summary, contents } = await openBytes(Buffer.from(hex, 'hex'));
    const name = `seed ${seed}, protocol ${protocol}`;
    expect(summary.damage, name).toBeNull();
    expect(JSON.stringify(await describe(contents.root, new Map())) === JSON.stringify(wanted), name).toBe(
      true,
    );
  }
}, 600_000);

test("the opcode table is Python's", async () => {
  const script = `import json, pickletools
print(json.dumps([[o.name, ord(o.code), o.proto, o.arg.n if o.arg else 0] for o in pickletools.opcodes]))`;
  const width = ({ layout, head }: (typeof OPCODES)[number]) =>
    ({ line: [-1], lines: [-1], sized1: [-2], sized4: [-3, -4], sized8: [-5] })[layout as string] ?? [
      head - 1,
    ];
  expect(JSON.parse(String(await pythonOutput(script)))).toEqual(
    OPCODES.map((opcode) => [opcode.name, opcode.code, opcode.protocol, expect.toBeOneOf(width(opcode))]),
  );
});

test("Python 2's names are mapped as Python maps them", async () => {
  const script = `import json, _compat_pickle as c
print(json.dumps([*c.NAME_MAPPING.items(), *(((old, "x"), (new, "x")) for old, new in c.IMPORT_MAPPING.items())]))`;
  const pairs: [[string, string], string[]][] = JSON.parse(String(await pythonOutput(script)));
  expect(pairs.map(([old]) => python3Name(...old))).toEqual(pairs.map(([, renamed]) => renamed));
});
