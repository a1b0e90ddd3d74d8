import { UserError } from '../../errors';
import type { GlobalName } from '../../pickle/graph';
import type { Edits } from '../../pickle/rewrite-edits';
import type { PickleStream } from '../contents';
import type { Repair, Tally } from './request';

type Renames = NonNullable<Repair['renames']>;
type Name = Pick<GlobalName, 'module' | 'name'>;

const FIRST_PROTOCOL_WITH_NESTED_NAMES = 4;

export function renameGlobals({ graph }: PickleStream, renames: Renames, edits: Edits, tally: Tally): void {
  const longestFirst = renames.toSorted((a, b) => b.from.length - a.from.length);
  for (const [node, global] of graph.globals) {
    for (const { from, to } of global.resolved ? longestFirst : []) {
      const next = renamed(global, from, to) ?? renamed(global.written, from, to);
      if (!next) continue;
      if (
        next.name.includes('.') &&
        graph.pickles.some(({ protocol }) => protocol < FIRST_PROTOCOL_WITH_NESTED_NAMES)
      ) {
        throw new UserError(
          `This file's pickle protocol can't name a nested class; give ${next.name} a name at the top of ${next.module}, and rename to that.`,
        );
      }
      edits.globals.set(node, next);
      tally.matched.add(from);
      tally.note('rename', global.dotted, `${next.module}.${next.name}`);
      break;
    }
  }
}

/** A module takes its submodules along, and a class its nested classes. */
function renamed({ module, name }: Name, from: string, to: string): Name | undefined {
  const dotted = `${module}.${name}`;
  if (dotted !== from && !dotted.startsWith(`${from}.`)) return undefined;
  if (from.length <= module.length) {
    if (to.includes(':')) throw new UserError(`${from} is a module, so its new name can have no colon.`);
    return { module: to + module.slice(from.length), name };
  }
  const split = to.includes(':') ? to.indexOf(':') : to.lastIndexOf('.');
  if (split < 0)
    throw new UserError(`${from} is a class or function, so its new name needs a module: MODULE.${to}.`);
  return { module: to.slice(0, split), name: to.slice(split + 1) + dotted.slice(from.length) };
}
