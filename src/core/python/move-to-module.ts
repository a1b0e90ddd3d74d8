import { Draft, importLineOf, Refusal, type Rewrite } from './draft';
import { startWithComments } from './layout';
import type { Project } from './project';
import { isConstant, statementOf } from './syntax';
import type { Place, Unit } from './unit';

/** What another module can do about a global: import it too, take its definition, repeat its value, or nothing. */
export function movability(
  project: Project,
  unit: Unit,
  name: string,
): 'builtin' | 'import' | 'definition' | 'constant' | 'computed' {
  const writes = project.globalWrites(unit, name);
  if (writes.length === 0) return project.liveNames.includes(name) ? 'computed' : 'builtin';
  if (writes.every(({ use }) => use === 'import')) return 'import';
  const statement = statementOf(writes[0]!.node);
  if (writes.length > 1 || statement.parent?.type !== 'module') return 'computed';
  const value =
    statement.children[0]?.type === 'assignment' && writes[0]!.node.role === 'left'
      ? statement.children[0].field('right')
      : undefined;
  const makesClass = value?.type === 'call' && /(namedtuple|Enum)$/i.test(value.field('function')!.text);
  if (writes[0]!.use === 'define' || makesClass) return 'definition';
  return value && isConstant(value) ? 'constant' : 'computed';
}

/** Moves a notebook's definitions, and those that they use, into a new module, and imports them from there. */
export function moveToModule(
  project: Project,
  names: string[],
  module: string,
): { text: string; rewrites: Rewrite[] } {
  const anyCell = project.cells[0]!;
  const imports = new Set<string>();
  const taken: (Place & { name: string; moves: boolean })[] = [];
  const wanted = new Set(names);
  for (const name of wanted) {
    const kind = movability(project, anyCell, name);
    const writes = project.globalWrites(anyCell, name);
    if (kind === 'computed')
      throw new Refusal(`it uses \`${name}\`, which the notebook computes and a module can't see`);
    if (kind === 'import') for (const { node } of writes) imports.add(importLineOf(node)!);
    if (kind !== 'definition' && kind !== 'constant') continue;
    const { unit } = writes[0]!;
    const node = statementOf(writes[0]!.node);
    taken.push({ unit, node, name, moves: kind === 'definition' });
    for (const { variable } of unit.scopes.referencesIn(node))
      if (!variable.scope.parent) wanted.add(variable.name);
  }

  const draft = new Draft(project);
  const ordered = taken.toSorted((a, b) => (project.isBefore(a, b) ? -1 : 1));
  const texts = ordered.map(({ unit, node, name, moves }) => {
    const range = { start: moves ? startWithComments(node) : node.start, end: node.end };
    if (moves) {
      draft.replace(unit, range, `from ${module} import ${name}`);
      draft.noteAdded(unit, name);
    }
    return unit.text.slice(range.start, range.end);
  });
  const header = [...imports].toSorted(
    (a, b) => Number(a.startsWith('from')) - Number(b.startsWith('from')) || (a < b ? -1 : 1),
  );
  const text = `${[header.join('\n'), ...texts].filter(Boolean).join('\n\n\n')}\n`;
  return { text, rewrites: draft.finish() };
}
