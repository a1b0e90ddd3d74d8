import type { PickleStream } from '../contents';
import { countOf } from '../summary';
import { childrenOf, sectionOf, type Child, type Value } from '../values/value';

const MOST_KEYS = 200_000;
const DEEPEST_GROUP = 16;
/** A smaller dict is grouped again each time that it is reached. */
const WORTH_KEEPING = 64;

/** A value as the tree shows it. */
export interface Shown extends Value {
  /** As the file holds it. For a group, a dict of its members under their whole keys. */
  plain?: Value;
  /** Of a group, what its members' keys start with: "encoder.layers.". */
  prefix?: string;
}

/** The same value, with the dotted keys of tensors folded into branches. Python paths stay as they are. */
export function withGroups(root: Value): Shown {
  const byPlace = new Map<PickleStream, Map<number, Shown>>();
  const byIdentity = new WeakMap<Value, Shown>();

  function show(value: Value): Shown {
    if (value.count === 0) return value;
    if (value.kind !== 'dict' || value.count < WORTH_KEEPING) return wrap(value);
    const { place } = value;
    if (!place) return kept(byIdentity, value, () => wrap(value));
    const nodes = kept(byPlace, place.stream, () => new Map<number, Shown>());
    return kept(nodes, place.node, () => wrap(value));
  }

  function wrap(plain: Value): Shown {
    const members = plain.kind === 'dict' && plain.count <= MOST_KEYS ? [...childrenOf(plain)] : [];
    const section = members.some(isDotted) ? sectionOf(fold(members, '', 0)) : plain;
    const { kind, type, tensor, place } = plain;
    return {
      kind,
      type,
      tensor,
      place,
      plain,
      preview: () => plain.preview(),
      scalar: plain.scalar?.bind(plain),
      count: section.count,
      child(index) {
        const child = section.child(index);
        return 'prefix' in child.value ? child : { ...child, value: show(child.value) };
      },
    };
  }

  return show(root);
}

function kept<Key, Item>(
  map: { get(key: Key): Item | undefined; set(key: Key, item: Item): unknown },
  key: Key,
  make: () => Item,
): Item {
  const item = map.get(key) ?? make();
  map.set(key, item);
  return item;
}

function isDotted({ via, label, step, value }: Child): boolean {
  return via === 'key' && value.tensor !== undefined && label.includes('.') && /^\[['"]/.test(step);
}

/** The children that stand for keys which all start with `prefix`, in the order of their first member. */
function fold(members: Child[], prefix: string, depth: number): Child[] {
  const runs = new Map<string | Child, Child[]>();
  for (const member of members) {
    const head = depth < DEEPEST_GROUP && isDotted(member) ? nextPart(member, prefix) : '';
    kept(runs, head || member, (): Child[] => []).push(member);
  }
  return [...runs.values()].map((run) => {
    const first = run[0]!;
    if (run.length === 1) return { ...first, label: first.label.slice(prefix.length) };
    // Parts that all members share make one row: "model.layers", and no "model" above it.
    let shared = prefix;
    for (let part; (part = nextPart(first, shared)); shared += part) {
      if (!run.every(({ label }) => label.startsWith(part, shared.length))) break;
    }
    const facts = { kind: 'dict', type: 'group', preview: () => countOf(run.length, 'tensor') } as const;
    const value: Shown = {
      ...facts,
      ...sectionOf(fold(run, shared, depth + 1)),
      plain: { ...facts, type: 'dict', ...sectionOf(run) },
      prefix: shared,
    };
    return { via: 'key', label: shared.slice(prefix.length, -1), step: '', value };
  });
}

/** With its dot; empty where only the last part is left. */
function nextPart({ label }: Child, prefix: string): string {
  return label.slice(prefix.length, Math.max(prefix.length, label.indexOf('.', prefix.length) + 1));
}
