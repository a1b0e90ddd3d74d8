import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { editCells } from '../../src/core/notebook/edit';
import { readCells } from '../../src/core/notebook/read';
import { notebookText } from '../support/jupyter';

const source = fc
  .array(
    fc.oneof(
      fc.string({ unit: 'binary', maxLength: 4 }),
      fc.constantFrom('\n', '\r\n', '"', '\\', '$&', 'x = 1'),
    ),
  )
  .map((parts) => parts.join(''));
const style = fc.record({
  indent: fc.constantFrom('', ' ', '  ', '\t'),
  lineEnd: fc.constantFrom('\n', '\r\n'),
  bom: fc.constantFrom('', '\uFEFF'),
  minor: fc.integer({ min: 0, max: 5 }),
  sourceAsList: fc.boolean(),
});
type Style = typeof style extends fc.Arbitrary<infer Value> ? Value : never;
type Cell = { source: string; outputs: { output_type: string; text: string }[]; count: number | null };

/** Writes a notebook from scratch, with numbers that would not survive JSON.parse and JSON.stringify. */
function write(cells: Cell[], { indent, lineEnd, bom, minor, sourceAsList }: Style): string {
  const notebook = {
    nbformat: 4,
    nbformat_minor: minor,
    cells: cells.map((cell, index) => ({
      cell_type: 'code',
      ...(minor === 5 && { id: `c${index}` }),
      metadata: { 'raw numbers': 0, source: 'decoy' },
      source: sourceAsList ? cell.source.split(/(?<=\n)/).filter(Boolean) : cell.source,
      outputs: cell.outputs,
      execution_count: cell.count,
    })),
  };
  return (bom + JSON.stringify(notebook, null, indent))
    .replaceAll(/"raw numbers": ?0/g, '"n": [12345678901234567890, 1.0, 1E5, -0.0, NaN, -Infinity]')
    .replaceAll('\n', lineEnd);
}

test('an edited file is, byte for byte, what its writer would have made of the new cells', () => {
  const outputs = fc.array(fc.record({ output_type: fc.constant('stream'), text: source }), { maxLength: 2 });
  const cell = fc.record({ source, outputs, count: fc.option(fc.nat()) });
  const pairs = fc.array(fc.tuple(cell, fc.option(cell, { freq: 2 })), { maxLength: 4 });
  const property = fc.property(pairs, style, (cells, chosen) => {
    const text = write(
      cells.map(([old]) => old),
      chosen,
    );
    const edits = cells.flatMap(([old, next], index) =>
      next
        ? [
            {
              index,
              before: old.source,
              after: next.source,
              outputs: next.outputs,
              executionCount: next.count,
            },
          ]
        : [],
    );
    expect(readCells(text).map((read) => read.source)).toEqual(cells.map(([old]) => old.source));
    expect(editCells(text, edits.toReversed())).toBe(
      write(
        cells.map(([old, next]) => next ?? old),
        chosen,
      ),
    );
  });
  fc.assert(property, { seed: 1, numRuns: 400 });
});

test('a line that stays keeps its escapes, and outputs stay unless given', () => {
  const text = notebookText(['é = 1\nb = 2'])
    .replace('é', '\\u00e9')
    .replace('"outputs": []', '"outputs": [{"n": 1.0}]');
  const edited = editCells(text, [{ index: 0, before: 'é = 1\nb = 2', after: 'é = 1\nb = 3' }]);
  expect(edited).toBe(text.replace('b = 2', 'b = 3'));
});

test('edits of one cell follow on from each other, and missing keys are added', () => {
  const edited = editCells('{"cells": [{"cell_type": "code", "source": "a"}]}', [
    { index: 0, before: 'a', after: 'b', outputs: [] },
    { index: 0, before: 'b', after: 'c', executionCount: 2 },
  ]);
  expect(JSON.parse(edited).cells).toEqual([
    { cell_type: 'code', source: 'c', outputs: [], execution_count: 2 },
  ]);
});

test('a cell that changed or is gone is refused', () => {
  const text = notebookText(['a']);
  expect(() => editCells(text, [{ index: 0, before: 'b', after: 'c' }])).toThrow(
    'Cell 1 of the notebook has changed',
  );
  expect(() => editCells(text, [{ index: 1, before: 'a', after: 'c' }])).toThrow('Cell 2');
});

test('cells come with their kind and id', () => {
  expect(readCells(notebookText([{ markdown: '# A' }, 'b']))).toEqual([
    { index: 0, id: 'cell-0', kind: 'markdown', source: '# A' },
    { index: 1, id: 'cell-1', kind: 'code', source: 'b' },
  ]);
});

describe('what is not a notebook', () => {
  test.each([
    ['', 'x.ipynb is empty'],
    [notebookText(['a']).slice(0, 60), 'not valid JSON'],
    ['import torch\n', 'not valid JSON (invalid symbol on line 1)'],
    ['{\n"cells": [\n<<<<<<< HEAD\n', 'merge conflict on line 3'],
    ['{"worksheets": [], "nbformat": 3}', 'notebook format 3'],
    ['[]', 'no list of cells'],
    ['{"cells": [{"cell_type": "code", "source": [1]}]}', 'no source text for cell 1'],
    ['{"cells": [null]}', 'no type of code, markdown or raw for cell 1'],
    ['{"cells": [{"cell_type": "Code", "source": ""}]}', 'no type of code, markdown or raw for cell 1'],
    ['['.repeat(100_000), 'nested too deeply'],
  ])('case %#', (text, message) => {
    expect(() => readCells(text, 'x.ipynb')).toThrow(message);
  });
});
