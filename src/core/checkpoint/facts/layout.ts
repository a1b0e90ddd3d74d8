import type { StateDictFacts, TopLevel } from '../summary';
import { childrenOf, type Value } from '../values/value';

const MOST_KEYS = 200;
const DEEPEST_STATE_DICT = 2;
// What DataParallel, DistributedDataParallel and torch.compile put before each key.
const WRAPPER_PREFIX = /^((module|_orig_mod)\.)+/;

export function topLevelOf(root: Value): TopLevel {
  const keys =
    root.kind === 'dict' ? [...childrenOf(root, MOST_KEYS)].filter((child) => child.via === 'key') : [];
  return { type: root.type, count: root.count, keys: keys.map((child) => child.label) };
}

/** The dicts of tensors at the top and up to two keys down. */
export function stateDictsOf(value: Value, keys: string[] = []): StateDictFacts[] {
  if (value.kind !== 'dict') return [];
  const children = [...childrenOf(value, MOST_KEYS)].filter((child) => child.via === 'key');
  const tensors = children.filter((child) => child.value.tensor).length;
  if (tensors * 2 > children.length) return [{ keys, prefix: commonPrefix(value) }];
  if (keys.length === DEEPEST_STATE_DICT) return [];
  return children.flatMap((child) => stateDictsOf(child.value, [...keys, child.label])).slice(0, 20);
}

function commonPrefix(dict: Value): string | null {
  let prefix: string | undefined;
  for (const { via, label } of childrenOf(dict)) {
    if (via !== 'key') continue;
    const own = WRAPPER_PREFIX.exec(label)?.[0];
    if (own === undefined || (prefix !== undefined && !own.startsWith(prefix) && !prefix.startsWith(own)))
      return null;
    if (prefix === undefined || own.length < prefix.length) prefix = own;
  }
  return prefix ?? null;
}
