// Small questions about a node's shape. Each gives 0 or undefined where the file holds something else.
import { Kind, Role, type Graph, type Node } from './graph';
import { floatOf, intOf, textOf } from './scalars';

/** "module.name" of a global. */
export function nameOf(graph: Graph, node: Node): string | undefined {
  return graph.kind(node) === Kind.Global ? graph.globals.get(node)?.dotted : undefined;
}

/** "module.name" of what a call calls. */
export function calleeOf(graph: Graph, node: Node): string | undefined {
  return graph.kind(node) === Kind.Call ? nameOf(graph, graph.part(node, 0)) : undefined;
}

export function argumentOf(graph: Graph, call: Node, index: number): Node {
  return graph.kind(call) === Kind.Call ? itemOf(graph, graph.part(call, 1), index) : 0;
}

export function argumentsOf(graph: Graph, call: Node): Int32Array {
  return itemsOf(graph, graph.kind(call) === Kind.Call ? graph.part(call, 1) : 0);
}

export function isSequence(graph: Graph, node: Node): boolean {
  return graph.kind(node) === Kind.Tuple || graph.kind(node) === Kind.List;
}

/** Of a tuple or list. */
export function itemsOf(graph: Graph, node: Node): Int32Array {
  return graph.children(isSequence(graph, node) ? node : 0, Role.Items);
}

export function itemOf(graph: Graph, node: Node, index: number): Node {
  return graph.kind(node) === Kind.Tuple ? graph.part(node, index) : (itemsOf(graph, node)[index] ?? 0);
}

/** The operand of the last BUILD. */
export function stateOf(graph: Graph, node: Node): Node {
  return graph.children(node, Role.State).at(-1) ?? 0;
}

const LONG_DICT = 256;

/** `dict[key]`, also for an OrderedDict or any other object that was filled by key. */
export function valueOf(graph: Graph, dict: Node, key: string): Node {
  const pairs = graph.children(dict, Role.Pairs);
  const find = () => {
    for (let i = pairs.length - 2; i >= 0; i -= 2) if (textOf(graph, pairs[i]!) === key) return pairs[i + 1]!;
    return 0;
  };
  return pairs.length > LONG_DICT ? graph.remembered(`${dict} ${pairs.length} ${key}`, find) : find();
}

/** `object.name`, from a state that is a dict, or a pair of dicts as a class with slots writes. */
export function attributeOf(graph: Graph, object: Node, name: string): Node {
  const state = stateOf(graph, object);
  if (graph.kind(state) !== Kind.Tuple) return valueOf(graph, state, name);
  return valueOf(graph, graph.part(state, 1), name) || valueOf(graph, graph.part(state, 0), name);
}

export function numberOf(graph: Graph, node: Node): number | undefined {
  const value = intOf(graph, node) ?? floatOf(graph, node);
  return value === undefined ? undefined : Number(value);
}

/** An exact integer of at least 0. */
export function sizeOf(graph: Graph, node: Node): number | undefined {
  const value = intOf(graph, node);
  return typeof value === 'number' && value >= 0 ? value : undefined;
}

const MOST_DIMENSIONS = 64;

/** A shape or strides: a tuple, list or `torch.Size` of sizes. */
export function sizesOf(graph: Graph, node: Node): number[] | undefined {
  const sequence = calleeOf(graph, node) === 'torch.Size' ? argumentOf(graph, node, 0) : node;
  if (!isSequence(graph, sequence)) return undefined;
  const items = itemsOf(graph, sequence);
  if (items.length > MOST_DIMENSIONS) return undefined;
  // Of exactly this length: one that grows by pushing takes room for 16, and files have many thousands.
  // oxlint-disable-next-line unicorn/no-new-array
  const sizes = new Array<number>(items.length);
  for (let i = 0; i < items.length; i++) {
    const size = sizeOf(graph, items[i]!);
    if (size === undefined) return undefined;
    sizes[i] = size;
  }
  return sizes;
}

// These make an instance of their first argument.
const MAKERS = new Set([
  'copyreg._reconstructor',
  'copyreg.__newobj__',
  'copyreg.__newobj_ex__',
  'builtins.object.__new__',
]);

/** The node of the class that a call makes an instance of, or else of the function that it calls. */
export function classOf(graph: Graph, call: Node): Node {
  return MAKERS.has(calleeOf(graph, call) ?? '') ? argumentOf(graph, call, 0) : graph.part(call, 0);
}

export function classNameOf(graph: Graph, node: Node): string | undefined {
  const callee = calleeOf(graph, node);
  return callee !== undefined && MAKERS.has(callee) ? nameOf(graph, argumentOf(graph, node, 0)) : callee;
}
