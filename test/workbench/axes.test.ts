import { expect, test } from 'vitest';
import { indicesOf, parseAxis, thinned, windowOf } from '../../src/renderer/checkpoint/axes';
import { percent, shortCount } from '../../src/renderer/checkpoint/figures';
import { pythonOutput } from '../support/checkpoints';

test('an axis reads indices and slices as Python does', async () => {
  const ends = ['', '0', '3', '7', '99', '-1', '-7', '-99'];
  const texts = [
    ...ends.slice(1),
    ...ends.flatMap((a) => ends.flatMap((b) => [`${a}:${b}`, `${a} : ${b}:3`])),
  ];
  const script = `
import json, sys
def pick(text):
    try: return eval(f"list(range(7))[{text}]")
    except IndexError: return None
print(json.dumps([pick(text) for text in sys.argv[1:]]))`;
  const ours = texts
    .map((text) => parseAxis(text, 7))
    .map((pick) => (pick && typeof pick === 'object' ? indicesOf(pick) : pick));
  expect(ours).toEqual(JSON.parse(String(await pythonOutput(script, ...texts))));
  expect(['x', '1.5', '::0', '::-1', '1:2:3:4', '-'].map((text) => parseAxis(text, 7))).toEqual(
    Array(6).fill(null),
  );
});

test('a window and a sample stay within their slice', () => {
  const span = { start: 10, stop: 31, step: 2 };
  expect(indicesOf(windowOf(span, 99, 3))).toEqual([26, 28, 30]);
  expect(indicesOf(windowOf(span, -4, 3))).toEqual([10, 12, 14]);
  expect(indicesOf(thinned(span, 4))).toEqual([10, 16, 22, 28]);
});

test('rounding never makes a little look like none, or most like all', () => {
  expect([percent(1, 1e6), percent(999_999, 1e6), percent(0, 0)]).toEqual(['<0.1%', '>99.9%', '0%']);
  expect([9999, 999_999, 6_738_415_616].map(shortCount)).toEqual(['9,999', '1M', '6.74B']);
});
