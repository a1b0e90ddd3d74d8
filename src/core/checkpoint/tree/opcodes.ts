import { UserError } from '../../errors';
import { Disassembly, type Argument } from '../../pickle/disassembler';
import type { Node } from '../../pickle/graph';
import type { PickleStream } from '../contents';
import { formatBytes } from '../summary';
import { clipped, floatText, quoted, quotedBytes } from '../values/python-text';
import type { Place } from '../values/value';
import type { OpcodePosition, OpcodeWindow, StreamFacts } from './rows';

const MOST_ROWS_AT_ONCE = 10_000;
const LONGEST_ARGUMENT = 200;

/** The opcodes of each of a checkpoint's streams, as rows. */
export class OpcodeListing {
  private readonly disassemblies = new Map<PickleStream, Disassembly>();

  constructor(private readonly streams: readonly PickleStream[]) {}

  describeStreams(): StreamFacts[] {
    return this.streams.map(({ member, nestedIn, graph }) => ({
      member: member ?? null,
      nestedAt: nestedIn ? nestedIn.stream.graph.offsetOf(nestedIn.literal) : null,
      pickles: graph.pickles.length,
    }));
  }

  rows(stream: number, start: number, count: number): OpcodeWindow {
    const disassembly = this.disassemblyOf(stream);
    const first = Math.max(0, Math.min(Math.floor(start), disassembly.count));
    const rows: OpcodeWindow['rows'] = [];
    for (const instruction of disassembly.from(first)) {
      if (rows.length >= Math.min(count, MOST_ROWS_AT_ONCE)) break;
      const { opcode, offset, length } = instruction;
      rows.push({
        offset,
        name: opcode.name,
        argument: spelled(disassembly.argumentOf(instruction), length - opcode.head),
      });
    }
    return { total: disassembly.count, start: first, rows };
  }

  positionAt(stream: number, offset: number): OpcodePosition {
    return { stream, index: this.disassemblyOf(stream).indexAt(offset) };
  }

  positionOf({ stream, node }: Place): OpcodePosition {
    return this.positionAt(this.streams.indexOf(stream), stream.graph.offsetOf(node));
  }

  /** The first value made at or after an offset. Values are numbered in the order of their opcodes. */
  placeAt(stream: number, offset: number): Place {
    const { graph } = this.disassemblyOf(stream);
    let node: Node = 1;
    for (let last = graph.nodeCount - 1; node < last;) {
      const middle = (node + last) >>> 1;
      if (graph.offsetOf(middle) < offset) node = middle + 1;
      else last = middle;
    }
    return { stream: this.streams[stream]!, node };
  }

  private disassemblyOf(index: number): Disassembly {
    const stream = this.streams[index];
    if (!stream) throw new UserError(`This file has no pickle stream ${index}; open it again.`);
    if (!this.disassemblies.has(stream)) this.disassemblies.set(stream, new Disassembly(stream.graph));
    return this.disassemblies.get(stream)!;
  }
}

function spelled(argument: Argument, size: number): string {
  if (argument.kind === 'none') return '';
  if (argument.kind === 'float') return floatText(argument.value);
  if (argument.kind === 'int') return clipped(String(argument.value), LONGEST_ARGUMENT);
  const text = (argument.kind === 'bytes' ? quotedBytes : quoted)(argument.value);
  if (argument.kind === 'name') return clipped(text.slice(1, -1), LONGEST_ARGUMENT);
  return text.length <= LONGEST_ARGUMENT && argument.whole
    ? text
    : `${clipped(text, LONGEST_ARGUMENT)} (${formatBytes(size)})`;
}
