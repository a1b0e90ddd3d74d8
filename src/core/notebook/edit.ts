import type { Node } from 'jsonc-parser';
import { UserError } from '../errors';
import type { CellEdit, CellOutput } from './cells';
import { member, parseNotebook } from './read';

interface Splice {
  start: number;
  end: number;
  text: string;
}

/** How the file lays out one cell, so that what we add looks as its writer would have made it. */
interface Layout {
  /** The line end and indentation before each of the cell's keys. Empty where the cell is on one line. */
  beforeKey: string;
  /** One level of indentation. */
  step: string;
}

/**
 * Applies edits to an .ipynb file's text. Only the edited values change, and of a source kept as a list of
 * lines, only the lines that differ. Throws a UserError where a cell's source is not its edit's `before`.
 */
export function editCells(text: string, edits: CellEdit[], name = 'The notebook'): string {
  const { cells } = parseNotebook(text, name);
  // Several edits of one cell follow on from each other.
  const merged = new Map<number, { node: Node; edit: CellEdit }>();
  for (const edit of edits) {
    const target = cells[edit.index];
    const earlier = merged.get(edit.index)?.edit;
    if (!target || (earlier?.after ?? target.cell.source) !== edit.before) {
      throw new UserError(
        `Cell ${edit.index + 1} of ${name.replace(/^The /, 'the ')} has changed since it was diagnosed; save the notebook and run the cell again.`,
      );
    }
    const isCode = target.cell.kind === 'code';
    const outputs = isCode ? (edit.outputs ?? earlier?.outputs) : undefined;
    const count = edit.executionCount === undefined ? earlier?.executionCount : edit.executionCount;
    merged.set(edit.index, {
      node: target.node,
      edit: { ...edit, before: target.cell.source, outputs, executionCount: isCode ? count : undefined },
    });
  }
  const splices = [...merged.values()].flatMap(({ node, edit }) => splicesFor(text, node, edit));
  return spliced(text, splices);
}

function splicesFor(text: string, cell: Node, edit: CellEdit): Splice[] {
  const layout = layoutOf(text, cell);
  const splices: Splice[] = [];
  const source = member(cell, 'source');
  if (edit.executionCount !== undefined)
    splices.push(setMember(cell, 'execution_count', edit.executionCount, layout));
  if (edit.outputs !== undefined) splices.push(setMember(cell, 'outputs', edit.outputs, layout));
  const outputs = member(cell, 'outputs');
  if (edit.inPlaceOfError && !edit.outputs && outputs?.type === 'array') {
    splices.push(withoutError(text, outputs, edit.inPlaceOfError, layout));
  }
  if (source && edit.after !== edit.before) {
    splices.push(
      source.type === 'array'
        ? setLines(text, source, edit.after, layout)
        : replace(source, JSON.stringify(edit.after)),
    );
  }
  return splices;
}

function layoutOf(text: string, cell: Node): Layout {
  const gap = text.slice(cell.offset + 1, cell.children?.[0]?.offset);
  const beforeKey = /(?:\r\n|\r|\n)[ \t]*$/.exec(gap)?.[0] ?? '';
  const indent = beforeKey.replace(/[\r\n]/g, '');
  // A cell's keys are three levels deep: the notebook, its list of cells, the cell.
  return { beforeKey, step: indent.slice(0, Math.ceil(indent.length / 3)) };
}

function setMember(cell: Node, key: string, value: unknown, { beforeKey, step }: Layout): Splice {
  // JSON escapes every line end inside a string, so those that remain are layout.
  const json = JSON.stringify(value, null, step).replaceAll('\n', beforeKey);
  const existing = member(cell, key);
  if (existing) return replace(existing, json);
  return { start: cell.offset + 1, end: cell.offset + 1, text: `${beforeKey}"${key}": ${json},` };
}

function withoutError(text: string, list: Node, added: CellOutput[], { beforeKey, step }: Layout): Splice {
  const kept = (list.children ?? []).filter((output) => member(output, 'output_type')?.value !== 'error');
  const items = [
    ...kept.map((output) => text.slice(output.offset, endOf(output))),
    ...added.map((output) => JSON.stringify(output, null, step).replaceAll('\n', beforeKey + step)),
  ];
  const lines = items.map((item) => beforeKey + step + item).join(',');
  return replace(list, items.length > 0 ? `[${lines}${beforeKey}]` : '[]');
}

function setLines(text: string, list: Node, source: string, { beforeKey, step }: Layout): Splice {
  const old = list.children ?? [];
  const lines = source.match(/[^\n]*\n|[^\n]+/g) ?? [];
  if (lines.length === 0) return replace(list, '[]');

  // A line that stays keeps its spelling, such as \u00e9 for é.
  const spelling = new Map(old.map((node) => [node.value as string, text.slice(node.offset, endOf(node))]));
  const [first, second] = old;
  const last = old.at(-1);
  const open = first ? text.slice(list.offset, first.offset) : `[${beforeKey}${step}`;
  const close = last ? text.slice(endOf(last), endOf(list)) : `${beforeKey}]`;
  const comma = first && second ? text.slice(endOf(first), second.offset) : `,${open.slice(1)}`;
  return replace(
    list,
    open + lines.map((line) => spelling.get(line) ?? JSON.stringify(line)).join(comma) + close,
  );
}

function replace(node: Node, text: string): Splice {
  return { start: node.offset, end: endOf(node), text };
}

function endOf(node: Node): number {
  return node.offset + node.length;
}

function spliced(text: string, splices: Splice[]): string {
  let result = '';
  let copied = 0;
  for (const splice of splices.toSorted((a, b) => a.start - b.start)) {
    result += text.slice(copied, splice.start) + splice.text;
    copied = splice.end;
  }
  return result + text.slice(copied);
}
