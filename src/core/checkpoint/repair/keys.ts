import type { ByteSource } from '../../disk';
import { UserError } from '../../errors';
import { Kind, Role, type Graph, type Node } from '../../pickle/graph';
import { unsignedAt } from '../../pickle/opcodes';
import type { Edits } from '../../pickle/rewrite-edits';
import { isBulk, textOf } from '../../pickle/scalars';
import { attributeOf } from '../../pickle/shapes';
import { utf8, utf8Bytes } from '../../pickle/text';
import { littleEndian, Spliced } from '../../spliced';
import type { PickleStream } from '../contents';
import { member, parseTreeOf, withTexts } from './json-text';
import type { Tally } from './request';

/** In each dict where a key with the prefix holds a tensor. Keys without it stay as they are. */
export function stripPickledKeys(
  { graph, tensors }: PickleStream,
  prefix: string,
  edits: Edits,
  tally: Tally,
): void {
  for (const dict of [...graph.nodesOf(Kind.Dict), ...graph.nodesOf(Kind.Call)]) {
    const pairs = graph.children(dict, Role.Pairs);
    const holdsWeights = pairs.some(
      (value, at) => at % 2 === 1 && tensors.has(value) && textOf(graph, pairs[at - 1]!)?.startsWith(prefix),
    );
    if (!holdsWeights) continue;
    for (const [index, key] of stripped(keysOf(graph, dict), prefix, tally))
      edits.replace(dict, Role.Pairs, index * 2, key);

    // Each submodule's version, which `load_state_dict` looks up by the same names. The wrapped model becomes "".
    const metadata = attributeOf(graph, dict, '_metadata');
    for (const [index, key] of keysOf(graph, metadata).entries()) {
      if (key !== undefined && `${key}.`.startsWith(prefix)) {
        edits.replace(metadata, Role.Pairs, index * 2, key.slice(prefix.length));
      }
    }
  }
}

function keysOf(graph: Graph, dict: Node): (string | undefined)[] {
  const keys = graph.children(dict, Role.Pairs).filter((_, at) => at % 2 === 0);
  return Array.from(keys, (key) => (isBulk(graph, key) ? undefined : textOf(graph, key)));
}

/** The new key at each position that changes. */
function stripped(keys: readonly (string | undefined)[], prefix: string, tally?: Tally): Map<number, string> {
  const kept = new Set(keys.filter((key) => !key?.startsWith(prefix)));
  const changed = new Map<number, string>();
  for (const [index, key] of keys.entries()) {
    if (!key?.startsWith(prefix)) continue;
    const short = key.slice(prefix.length);
    if (kept.has(short)) {
      throw new UserError(`Without the prefix, "${key}" would overwrite "${short}", so nothing was written.`);
    }
    changed.set(index, short);
    tally?.note('prefix', prefix, '');
  }
  return changed;
}

/** JSON text with the keys of one object stripped: the whole, or the one under `field`. */
export function stripJsonKeys(
  text: string,
  field: string | undefined,
  prefix: string,
  tally?: Tally,
): string {
  const root = parseTreeOf(text);
  const object = field === undefined ? root : member(root, field);
  const keys = object?.type === 'object' ? object.children!.map((property) => property.children![0]!) : [];
  const names = keys.map(({ value }) => String(value));
  return withTexts(
    text,
    [...stripped(names, prefix, tally)].map(([index, key]) => [keys[index]!, key]),
  );
}

const LENGTH_BYTES = 8;

export async function stripSafetensorsKeys(
  source: ByteSource,
  prefix: string,
  tally: Tally,
): Promise<ByteSource | undefined> {
  const length = unsignedAt(await source.read(0, LENGTH_BYTES), 0, LENGTH_BYTES);
  const before = utf8(await source.read(LENGTH_BYTES, length));
  const after = stripJsonKeys(before, undefined, prefix, tally);
  if (after === before) return undefined;
  // Offsets count from the header's end, and spaces keep the data aligned.
  const header = utf8Bytes(after.trimEnd());
  const spaces = new Uint8Array(-header.length & 7).fill(0x20);
  const start = LENGTH_BYTES + length;
  return new Spliced([
    littleEndian([LENGTH_BYTES, header.length + spaces.length]),
    header,
    spaces,
    { source, start, length: source.size - start },
  ]);
}
