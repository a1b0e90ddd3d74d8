import { Refusal, type LateText } from '../../python/draft';
import { indentLines, indentOf, lineStart, startsItsLine } from '../../python/layout';
import type { Place } from '../../python/unit';
import type { Places } from '../evidence';
import type { Mending } from './cause';

export function failingStatement({ statement }: Mending): Place {
  if (!statement) throw new Refusal('its fix goes before the statement that saves, and there is none yet');
  if (!startsItsLine(statement.node)) throw new Refusal('the failing statement does not start its line');
  return statement;
}

/** Puts lines before the failing statement, or before the `with open(...)` that only holds it. */
export function insertBeforeSave(mending: Mending, lines: LateText): void {
  const { unit, node } = failingStatement(mending);
  const around = node.parent?.children.length === 1 ? node.parent.parent : undefined;
  const opensFile = around?.type === 'with_statement' && around.text.startsWith('with open(');
  const statement = opensFile ? around : node;
  const text = () => `${indentLines(typeof lines === 'string' ? lines : lines(), indentOf(statement))}\n`;
  mending.draft.insert(unit, lineStart(unit.text, statement.start), text);
}

/** `write` gives the statement for one expression that reaches the object. */
export function forEachPlace(
  mending: Mending,
  places: Places | null,
  write: (path: string) => string,
): string {
  if (!places?.length) throw new Refusal('no plain attribute path leads to it from the failing statement');
  const { unit } = failingStatement(mending);
  return places
    .map(({ each, path }) => {
      if (each === undefined) return write(path);
      if (path === '' && !write('item').includes('item.__class__ ='))
        throw new Refusal('too many places hold it');
      const item = mending.draft.freshName(unit, ['item', 'member']);
      return `for ${item} in ${each}:\n${indentLines(write(item + path), unit.indentStep)}`;
    })
    .join('\n');
}
