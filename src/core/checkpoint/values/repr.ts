import { Kind, Role, type Graph, type Node } from '../../pickle/graph';
import { boolOf, floatOf, intOf, isBulk, stringOf } from '../../pickle/scalars';
import { classNameOf } from '../../pickle/shapes';
import { bytesLiteralOf } from '../bytes/pickled';
import { familiarOf } from './familiar';
import { clipped, floatText, quoted, quotedBytes } from './python-text';

const DEEPEST = 6;

/** A node as Python source, in about `length` characters. The work is bounded by that too, whatever the node holds. */
export function reprOf(graph: Graph, node: Node, length = 120, options = { callsAsWritten: false }): string {
  let left = length;

  function spend(text: string): string {
    const kept = clipped(text, Math.max(left, 8));
    left -= kept.length + 2;
    return kept;
  }

  function list(nodes: Int32Array, depth: number, step = 1): string {
    const parts: string[] = [];
    for (let i = 0; i < nodes.length; i += step) {
      if (left <= 0) return [...parts, '…'].join(', ');
      parts.push(
        step === 1 ? spell(nodes[i]!, depth) : `${spell(nodes[i]!, depth)}: ${spell(nodes[i + 1]!, depth)}`,
      );
    }
    return parts.join(', ');
  }

  function call(at: Node, depth: number): string {
    const bytes = bytesLiteralOf(graph, at);
    if (bytes !== undefined) return spend(quotedBytes(stringOf(graph, bytes) ?? ''));
    const className = options.callsAsWritten ? undefined : classNameOf(graph, at);
    const familiar = className && familiarOf(graph, at, className, (inner) => spell(inner, depth));
    if (familiar) return spend(familiar.text);
    const tuple = graph.part(at, 1);
    const callee = spell(graph.part(at, 0), depth);
    return `${callee}(${graph.kind(tuple) === Kind.Tuple ? list(graph.children(tuple, Role.Items), depth) : `*${spell(tuple, depth)}`})`;
  }

  function spell(at: Node, depth: number): string {
    const kind = graph.kind(at);
    if (kind < Kind.Tuple || kind === Kind.ByteArray) return spend(scalarRepr(graph, at));
    if (kind === Kind.Global) return spend(graph.globals.get(at)!.dotted.replace(/^builtins\./, ''));
    left -= 4;
    if (depth >= DEEPEST) return '…';
    const items = () => list(graph.children(at, Role.Items), depth + 1);
    switch (kind) {
      case Kind.Tuple:
        return `(${items()}${graph.part(at, 0) !== 0 && graph.part(at, 1) === 0 ? ',' : ''})`;
      case Kind.List:
        return `[${items()}]`;
      case Kind.Set:
      case Kind.FrozenSet:
        return `{${items()}}`;
      case Kind.Dict:
        return `{${list(graph.children(at, Role.Pairs), depth + 1, 2)}}`;
      case Kind.Call:
        return call(at, depth + 1);
      case Kind.Persistent:
        return `persistent_load(${spell(graph.part(at, 0), depth + 1)})`;
      default:
        return kind === Kind.Buffer ? '<out-of-band buffer>' : '<copyreg extension>';
    }
  }

  return spell(node, 0);
}

/** Whether a Python 2 string reads as text. */
export function isPrintable(bytes: string): boolean {
  return /^[\t\n\r -~]*$/.test(bytes);
}

function scalarRepr(graph: Graph, node: Node): string {
  const kind = graph.kind(node);
  if (kind <= Kind.None) return kind === Kind.None ? 'None' : '?';
  if (kind === Kind.Bool) return boolOf(graph, node) ? 'True' : 'False';
  if (kind === Kind.Int) {
    const value = intOf(graph, node)!;
    return Number.isFinite(Number(value))
      ? String(value)
      : graph.remembered(`digits ${node}`, () => clipped(String(value), 2000));
  }
  if (kind === Kind.Float) return floatText(floatOf(graph, node)!);
  const text = stringOf(graph, node)!;
  const spelled =
    kind === Kind.Text || (kind === Kind.Str2 && isPrintable(text)) ? quoted(text) : quotedBytes(text);
  return isBulk(graph, node) ? `${spelled.slice(0, -1)}…` : spelled;
}
