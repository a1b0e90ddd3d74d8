import type { ByteSource } from '../../disk';
import { Kind, type Graph, type Node } from '../../pickle/graph';
import { isBulk, isStringLike, payloadOf, readString, stringOf } from '../../pickle/scalars';
import { argumentOf, calleeOf } from '../../pickle/shapes';
import { bytesSpelledAsUtf8, latin1Bytes } from '../../pickle/text';
import { memorySource, Slice } from './sources';
import { StreamedSource } from './streamed';

/**
 * The literal behind a bytes value, however its protocol spells that: 0 for `bytes()`, and undefined for
 * what is no bytes.
 */
export function bytesLiteralOf(graph: Graph, node: Node): Node | undefined {
  let literal = node;
  for (const wrapper of ['builtins.bytearray', 'builtins.bytes', '_codecs.encode']) {
    if (calleeOf(graph, literal) !== wrapper) continue;
    const encoding = stringOf(graph, argumentOf(graph, literal, 1));
    if (wrapper === '_codecs.encode' && !/^latin-?1$/.test(encoding ?? '')) return undefined;
    literal = argumentOf(graph, literal, 0);
    if (literal === 0) return 0;
  }
  return isStringLike(graph.kind(literal)) && (literal !== node || graph.kind(node) !== Kind.Text)
    ? literal
    : undefined;
}

/** One character for each byte; of a bulk value, only the start. */
export function bytesTextOf(graph: Graph, node: Node): string | undefined {
  const literal = bytesLiteralOf(graph, node);
  return literal === undefined ? undefined : (stringOf(graph, literal) ?? '');
}

/** Reads nothing yet. Where the bytes are spelled as text, only reading tells their size, so it is `expected`. */
export function bytesSourceOf(graph: Graph, literal: Node, expected: number): ByteSource {
  if (literal === 0) return memorySource(new Uint8Array(0));
  const { start, length, spelling } = payloadOf(graph, literal);
  if (spelling === 'raw') return new Slice(graph.source, start, length);
  return new StreamedSource(Math.min(expected, length), async function* () {
    yield await readBytes(graph, literal);
  });
}

export async function readBytes(graph: Graph, literal: Node): Promise<Uint8Array> {
  if (!isBulk(graph, literal)) return latin1Bytes(stringOf(graph, literal) ?? '');
  const { start, length, spelling } = payloadOf(graph, literal);
  if (spelling === 'raw') return graph.source.read(start, length);
  if (spelling === 'utf8') return bytesSpelledAsUtf8(await graph.source.read(start, length));
  return latin1Bytes(await readString(graph, literal));
}
