import { Kind, type Graph, type Node } from '../../pickle/graph';
import { textOf } from '../../pickle/scalars';
import {
  argumentOf,
  argumentsOf,
  attributeOf,
  calleeOf,
  itemOf,
  itemsOf,
  numberOf,
  stateOf,
  valueOf,
} from '../../pickle/shapes';
import type { PickleStream } from '../contents';
import { countOf } from '../summary';
import { objectElementsOf } from '../tensors/numpy';
import { describeTensor, type Tensor } from '../tensors/tensor';
import { itemsSection, valueAt } from './node-value';
import { reprOf } from './repr';
import { attributeChild, joined, keyChild, NO_CHILDREN, sectionOf, type Child, type Value } from './value';

const MOST_COLUMNS = 100_000;

interface Block {
  values: Node;
  /** A slice, or an array of the columns' positions. */
  placement: Node;
}

/** A DataFrame as its columns, where the pickle alone tells them; its blocks stay in reach under `_mgr`. */
export function dataFrameValue(stream: PickleStream, call: Node, type: string): Value | undefined {
  if (!type.endsWith('DataFrame')) return undefined;
  const { graph } = stream;
  const manager = attributeOf(graph, call, '_mgr') || attributeOf(graph, call, '_data');
  const { axes, blocks } = partsOf(graph, manager);
  const names = labelsOf(stream, itemOf(graph, axes, 0));
  if (!names || names.length > MOST_COLUMNS || blocks.length > MOST_COLUMNS) return undefined;

  const homes = new Map<number, { values: Node; row: number }>();
  let placed = 0;
  for (const { values, placement } of blocks) {
    const positions = positionsOf(stream, placement, names.length);
    if (!positions || (placed += positions.length) > names.length) return undefined;
    positions.forEach((position, row) => homes.set(position, { values, row }));
  }
  if (names.some((_, position) => !homes.has(position))) return undefined;

  const column = (position: number): Child => {
    const { values, row } = homes.get(position)!;
    const name = names[position]!;
    const value = rowOf(stream, values, row);
    return typeof name === 'string'
      ? keyChild(name, value)
      : { via: 'key', label: `${name}`, step: `[${name}]`, value };
  };
  const rest = [
    attributeChild('index', valueAt(stream, itemOf(graph, axes, 1))),
    attributeChild('_mgr', valueAt(stream, manager)),
  ];
  const preview = () => countOf(names.length, 'column');
  return { kind: 'dict', type, preview, ...joined({ count: names.length, child: column }, sectionOf(rest)) };
}

function partsOf(graph: Graph, manager: Node): { axes: Node; blocks: Block[] } {
  if (argumentsOf(graph, manager).length >= 2 && stateOf(graph, manager) === 0) {
    const blocks = Array.from(itemsOf(graph, argumentOf(graph, manager, 0)), (block) => ({
      values: argumentOf(graph, block, 0),
      placement: argumentOf(graph, block, 1),
    }));
    return { axes: argumentOf(graph, manager, 1), blocks };
  }
  // Before pandas 1.3.
  const state = valueOf(graph, itemOf(graph, stateOf(graph, manager), 3), '0.14.1');
  const blocks = Array.from(itemsOf(graph, valueOf(graph, state, 'blocks')), (block) => ({
    values: valueOf(graph, block, 'values'),
    placement: valueOf(graph, block, 'mgr_locs'),
  }));
  return { axes: valueOf(graph, state, 'axes'), blocks };
}

/** The array inside one of pandas' own, such as a StringArray. */
function backingOf({ graph, tensors }: PickleStream, array: Node): Node {
  if (tensors.has(array)) return array;
  return (
    itemsOf(graph, stateOf(graph, array))
      .subarray(0, 4)
      .find((part) => tensors.has(part)) ?? 0
  );
}

function labelsOf(stream: PickleStream, index: Node): (string | number)[] | undefined {
  const { graph } = stream;
  const fields = argumentOf(graph, index, 1);
  const elements = objectElementsOf(graph, backingOf(stream, valueOf(graph, fields, 'data')));
  if (elements) {
    return Array.from(
      itemsOf(graph, elements).subarray(0, MOST_COLUMNS + 1),
      (name) => textOf(graph, name) ?? numberOf(graph, name) ?? reprOf(graph, name),
    );
  }
  const [start, stop, step] = ['start', 'stop', 'step'].map((name) =>
    numberOf(graph, valueOf(graph, fields, name)),
  );
  return stop === undefined ? undefined : range(start ?? 0, stop, step ?? 1);
}

function range(start: number, stop: number, step: number): number[] | undefined {
  const length = Math.max(0, Math.ceil((stop - start) / step));
  return length <= MOST_COLUMNS ? Array.from({ length }, (_, i) => start + i * step) : undefined;
}

function positionsOf(stream: PickleStream, placement: Node, columns: number): number[] | undefined {
  const { graph } = stream;
  if (calleeOf(graph, placement) !== 'builtins.slice') return stream.smallIndexArrays.get(placement);
  const [start, stop, step = 1] = [0, 1, 2].map((i) => numberOf(graph, argumentOf(graph, placement, i)));
  return range(start ?? 0, Math.min(stop ?? (step < 0 ? -1 : columns), columns), step);
}

/** One column of a block, which holds a column in each row. */
function rowOf(stream: PickleStream, values: Node, row: number): Value {
  const { graph } = stream;
  const array = backingOf(stream, values);
  const block = stream.tensors.get(array);
  if (block?.shape.length === 1 && block.dtype.kind === 'object') return valueAt(stream, array);
  if (block?.shape.length !== 2 || row >= block.shape[0]!) return valueAt(stream, values);
  const length = block.shape[1]!;
  const data =
    block.data.layout === 'dense'
      ? {
          ...block.data,
          offset: block.data.offset + row * block.data.strides[0]!,
          strides: block.data.strides.slice(1),
        }
      : block.data;
  const tensor: Tensor = { ...block, type: 'Series', shape: [length], data };
  const elements = objectElementsOf(graph, array);
  const children =
    graph.kind(elements) === Kind.List
      ? itemsSection(stream, itemsOf(graph, elements).subarray(row * length, (row + 1) * length), '.iloc')
      : NO_CHILDREN;
  return { kind: 'tensor', type: 'Series', preview: () => describeTensor(tensor), tensor, ...children };
}

/** Columns of one type that aren't evenly spaced have their positions in an array, which takes a read. */
export function placementArraysOf({ graph, tensors }: PickleStream): Node[] {
  const arrays: Node[] = [];
  for (const call of graph.nodesOf(Kind.Call)) {
    if (!/^pandas\..*BlockManager$/.test(calleeOf(graph, call) ?? '')) continue;
    for (const { placement } of partsOf(graph, call).blocks) {
      const tensor = tensors.get(placement);
      if (tensor?.dtype.kind === 'int' && tensor.shape.length === 1 && tensor.shape[0]! <= MOST_COLUMNS)
        arrays.push(placement);
    }
  }
  return arrays;
}
