import { Kind, type Graph, type Node } from '../../pickle/graph';
import { textOf } from '../../pickle/scalars';
import { argumentOf, argumentsOf, calleeOf, sizeOf } from '../../pickle/shapes';

/** A function, class or code object that dill or cloudpickle stored whole, where pickle stores a name. */
export interface ByValue {
  kind: 'function' | 'class' | 'code';
  name: string;
  file?: string;
  line?: number;
}

const TYPE_LOOKUP = /\.(_load_type|_builtin_type)$/;
const MAKER = /^(dill\.|(\w+\.)*cloudpickle\.)(\w+\.)*(\w+)$/;

/** The maker's own name, or the type's where the file calls a type such as `types.CodeType`. */
function makerOf(graph: Graph, call: Node): string | undefined {
  if (graph.kind(call) !== Kind.Call) return undefined;
  const callee = graph.part(call, 0);
  if (TYPE_LOOKUP.test(calleeOf(graph, callee) ?? '')) return textOf(graph, argumentOf(graph, callee, 0));
  const name = calleeOf(graph, call) ?? '';
  return MAKER.exec(name)?.[4] ?? /^types\.(\w+)$/.exec(name)?.[1];
}

function codeOf(graph: Graph, call: Node): ByValue | undefined {
  if (!/^(_create_code|CodeType)$/.test(makerOf(graph, call) ?? '')) return undefined;
  // In every Python: after the tuples of names come the file, the name, maybe a qualified name, and the line.
  const parts = Array.from(argumentsOf(graph, call).subarray(0, 32));
  const first = parts.findIndex(
    (part, i) => textOf(graph, part) !== undefined && graph.kind(parts[i - 1] ?? 0) === Kind.Tuple,
  );
  const [file, name, qualified] = parts.slice(first, first + 3).map((part) => textOf(graph, part));
  const line = sizeOf(graph, parts[first + (qualified === undefined ? 2 : 3)] ?? 0);
  return { kind: 'code', name: qualified ?? name ?? '?', file, line };
}

export function byValueOf(graph: Graph, call: Node): ByValue | undefined {
  let node = call;
  // cloudpickle before 1.3 wraps a skeleton in the call that fills it.
  if (/^(_fill_function|_rehydrate_skeleton_class)$/.test(makerOf(graph, node) ?? ''))
    node = argumentOf(graph, node, 0);
  const maker = makerOf(graph, node) ?? '';
  if (/^(_create_function|_make_function|_make_skel_func|FunctionType|LambdaType)$/.test(maker)) {
    return { name: '?', ...codeOf(graph, argumentOf(graph, node, 0)), kind: 'function' };
  }
  if (/^(_create_type|_make_skeleton_class|_make_skeleton_enum)$/.test(maker)) {
    return { kind: 'class', name: textOf(graph, argumentOf(graph, node, 1)) ?? '?' };
  }
  if (maker === 'ClassType') return { kind: 'class', name: textOf(graph, argumentOf(graph, node, 0)) ?? '?' };
  return codeOf(graph, node);
}
