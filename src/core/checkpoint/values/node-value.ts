import { Kind, Role, type Node } from '../../pickle/graph';
import {
  boolOf,
  floatOf,
  intOf,
  isBulk,
  payloadOf,
  readString,
  stringOf,
  textOf,
} from '../../pickle/scalars';
import { itemOf } from '../../pickle/shapes';
import type { PickleStream } from '../contents';
import { countOf, formatBytes } from '../summary';
import { maskOf, objectElementsOf } from '../tensors/numpy';
import { tensorAttributesOf } from '../tensors/torch';
import type { ValueKind } from '../tree/rows';
import { callValue } from './objects';
import { isPrintable, reprOf } from './repr';
import {
  attributeChild,
  itemChild,
  joined,
  keyChild,
  NO_CHILDREN,
  NOTHING,
  sectionOf,
  tensorValue,
  type Child,
  type Scalar,
  type Section,
  type Value,
} from './value';

const SEQUENCES: Partial<Record<Kind, string>> = {
  [Kind.List]: 'list',
  [Kind.Tuple]: 'tuple',
  [Kind.Set]: 'set',
  [Kind.FrozenSet]: 'frozenset',
};
const SPELLED_OUT = 8;

export function valueAt(stream: PickleStream, node: Node): Value {
  if (node === 0) return NOTHING;
  const { graph } = stream;
  const kind = graph.kind(node);
  if (kind < Kind.Tuple || kind === Kind.ByteArray) return new ScalarValue({ stream, node });
  const value = stream.storages.has(node)
    ? storageValue(stream, node)
    : (stream.loaded.get(node) ?? compoundValue(stream, node));
  return value.place || value === NOTHING ? value : Object.assign(value, { place: { stream, node } });
}

function compoundValue(stream: PickleStream, node: Node): Value {
  const { graph } = stream;
  const kind = graph.kind(node);
  const sequence = SEQUENCES[kind];
  if (sequence) return sequenceValue(stream, node, sequence, graph.children(node, Role.Items));
  const repr = () => reprOf(graph, node);
  if (kind === Kind.Dict) {
    const pairs = pairsSection(stream, graph.children(node, Role.Pairs));
    return { kind: 'dict', type: 'dict', preview: () => countOf(pairs.count, 'item'), ...pairs };
  }
  if (kind === Kind.Global)
    return { kind: 'global', type: 'global', preview: repr, ...stateSection(stream, node) };
  if (kind === Kind.Call) {
    const tensor = stream.tensors.get(node);
    if (!tensor) return callValue(stream, node);
    const own =
      tensor.dtype.kind === 'object'
        ? itemsSection(stream, graph.children(objectElementsOf(graph, node), Role.Items), '.flat')
        : attributesSection(stream, tensorAttributesOf(graph, node));
    const mask = maskOf(graph, node);
    if (!mask) return tensorValue(tensor, own);
    return tensorValue(tensor, joined(own, sectionOf([attributeChild('mask', tensorValue(mask))])));
  }
  if (stream.tensors.has(node)) return tensorValue(stream.tensors.get(node)!);
  // A legacy torch file names a Module's class as ("module", class, file, source).
  const id = graph.part(node, 0);
  if (textOf(graph, itemOf(graph, id, 0)) === 'module') {
    return {
      kind: 'global',
      type: 'global',
      preview: () => reprOf(graph, itemOf(graph, id, 1)),
      ...NO_CHILDREN,
    };
  }
  const type =
    kind === Kind.Persistent ? 'persistent id' : kind === Kind.Buffer ? 'PickleBuffer' : 'extension';
  return { kind: 'object', type, preview: repr, ...stateSection(stream, node) };
}

function storageValue(stream: PickleStream, node: Node): Value {
  const { dtype, count, device } = stream.storages.get(node)!;
  return {
    kind: 'object',
    type: 'Storage',
    preview: () => `${dtype.name} [${count}] ${device}`,
    ...NO_CHILDREN,
  };
}

/** A class, since a large file has millions of them. */
class ScalarValue implements Value {
  readonly count = 0;
  readonly kind: ValueKind;
  readonly type: string;

  constructor(readonly place: { stream: PickleStream; node: Node }) {
    const { graph } = place.stream;
    const kind = graph.kind(place.node);
    const isText = kind === Kind.Str2 && isPrintable(stringOf(graph, place.node)!);
    [this.kind, this.type] = SCALARS[isText ? Kind.Text : kind]!;
  }

  preview(): string {
    const { node, stream } = this.place;
    const repr = reprOf(stream.graph, node);
    return isBulk(stream.graph, node)
      ? `${repr} (${formatBytes(payloadOf(stream.graph, node).length)})`
      : repr;
  }

  child(index: number): Child {
    return NO_CHILDREN.child(index);
  }

  async scalar(limit: number): Promise<Scalar> {
    const { node, stream } = this.place;
    const { graph } = stream;
    if (this.kind === 'text' || this.kind === 'bytes') return readString(graph, node, limit);
    return boolOf(graph, node) ?? intOf(graph, node) ?? floatOf(graph, node) ?? null;
  }
}

const SCALARS: Partial<Record<Kind, [ValueKind, string]>> = {
  [Kind.None]: ['none', 'NoneType'],
  [Kind.Bool]: ['bool', 'bool'],
  [Kind.Int]: ['number', 'int'],
  [Kind.Float]: ['number', 'float'],
  [Kind.Text]: ['text', 'str'],
  [Kind.Bytes]: ['bytes', 'bytes'],
  [Kind.Str2]: ['bytes', 'bytes'],
  [Kind.ByteArray]: ['bytes', 'bytearray'],
};

export function sequenceValue(stream: PickleStream, node: Node, type: string, items: Int32Array): Value {
  const { graph } = stream;
  const preview = () => {
    const flat =
      graph.kind(node) !== Kind.Call &&
      items.length > 0 &&
      items.length <= SPELLED_OUT &&
      items.every((item) => graph.kind(item) < Kind.Tuple);
    return flat ? reprOf(graph, node) : countOf(items.length, 'item');
  };
  return { kind: 'list', type, preview, ...itemsSection(stream, items) };
}

/** `owner` is Python that goes from the value to its items, where they aren't its own: `.flat`. */
export function itemsSection(stream: PickleStream, items: ArrayLike<Node>, owner = ''): Section {
  return {
    count: items.length,
    child(index) {
      const child = itemChild(index, valueAt(stream, items[index]!));
      child.step = owner + child.step;
      return child;
    },
  };
}

/** `named` makes the child for a key that is text. */
export function pairsSection(stream: PickleStream, pairs: ArrayLike<Node>, named = keyChild): Section {
  const { graph } = stream;
  return {
    count: pairs.length / 2,
    child(index) {
      const key = pairs[2 * index]!;
      const value = valueAt(stream, pairs[2 * index + 1]!);
      const text = textOf(graph, key);
      if (text !== undefined) return named(text, value);
      const label = reprOf(graph, key, 200);
      return { via: 'key', label, step: `[${label}]`, value };
    },
  };
}

/** A state's fields: a dict, a pair of dicts where the class has slots, or whatever `__setstate__` takes. */
function attributesSection(stream: PickleStream, state: Node): Section {
  if (state === 0) return NO_CHILDREN;
  const { graph } = stream;
  const fields = (dict: Node) => pairsSection(stream, graph.children(dict, Role.Pairs), attributeChild);
  const kind = graph.kind(state);
  if (kind === Kind.Dict || (kind === Kind.Call && graph.children(state, Role.Pairs).length > 0))
    return fields(state);
  if (kind === Kind.Tuple && graph.part(state, 2) === 0 && graph.kind(graph.part(state, 1)) === Kind.Dict) {
    const first = graph.part(state, 0);
    if (graph.kind(first) === Kind.Dict || graph.kind(first) === Kind.None)
      return joined(fields(first), fields(graph.part(state, 1)));
  }
  return {
    count: 1,
    child: () => ({
      via: 'attribute',
      label: '(state)',
      step: '.__getstate__()',
      value: valueAt(stream, state),
    }),
  };
}

const MOST_STATES = 64;

export function stateSection(stream: PickleStream, node: Node): Section {
  const states = stream.graph.children(node, Role.State);
  if (states.length > MOST_STATES) return itemsSection(stream, states, '.__getstate__()');
  return joined(...Array.from(states, (state) => attributesSection(stream, state)));
}
