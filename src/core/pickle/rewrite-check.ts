import { Kind, Role, type Graph, type Node } from './graph';
import type { Edits } from './rewrite-edits';
import { boolOf, floatOf, intOf, isStringLike, payloadOf, stringOf } from './scalars';

const ROLES = Object.values(Role);

/**
 * Walks a rewritten stream beside its original. Gives the offset in the original of the first value that is not
 * as the edits say, or is shared in another way, and undefined if there is none.
 */
export function firstUnexpected(old: Graph, made: Graph, edits: Edits): number | undefined {
  if (old.pickles.length !== made.pickles.length) return 0;
  const twins = new Int32Array(old.nodeCount);
  const pending = old.pickles.flatMap(({ root }, index) => [root, made.pickles[index]!.root]);
  while (pending.length > 0) {
    const b = pending.pop()!;
    const a = pending.pop()!;
    if (twins[a] === b) continue;
    const kind = old.kind(a);
    const isShared = kind >= Kind.Tuple;
    if (kind !== made.kind(b) || (isShared && twins[a] !== 0) || !isSame(old, a, made, b, edits))
      return old.offsetOf(a);
    twins[a] = b;
    if (!isShared) continue;

    for (const role of ROLES) {
      if (kind === Kind.Global && role === Role.Operands) continue;
      const [before, after] = [old.children(a, role), made.children(b, role)];
      if (before.length !== after.length) return old.offsetOf(a);
      for (let index = 0; index < before.length; index++) {
        const wanted = edits.replacementAt(a, role, index);
        const child = after[index]!;
        if (wanted === undefined) pending.push(before[index]!, child);
        else if (wanted !== (made.kind(child) === Kind.None ? null : stringOf(made, child)))
          return old.offsetOf(a);
      }
    }
  }
  return undefined;
}

function isSame(old: Graph, a: Node, made: Graph, b: Node, edits: Edits): boolean {
  const kind = old.kind(a);
  if (kind === Kind.Global) {
    const wanted = edits.globals.get(a) ?? old.globals.get(a)!.written;
    const { written } = made.globals.get(b)!;
    return written.module === wanted.module && written.name === wanted.name;
  }
  // A nested file is a stream of its own, and is checked as one.
  if (edits.contents.has(a)) return true;
  if (isStringLike(kind)) {
    return payloadOf(old, a).length === payloadOf(made, b).length && stringOf(old, a) === stringOf(made, b);
  }
  return (
    boolOf(old, a) === boolOf(made, b) &&
    intOf(old, a) === intOf(made, b) &&
    Object.is(floatOf(old, a), floatOf(made, b))
  );
}
