// Calls that stand for a small, well-known value, which is shown as itself.
import { Kind, type Graph, type Node } from '../../pickle/graph';
import { Op } from '../../pickle/opcodes';
import { intOf, isBulk, opcodeAt, stringOf, textOf } from '../../pickle/scalars';
import {
  argumentOf,
  argumentsOf,
  attributeOf,
  calleeOf,
  nameOf,
  numberOf,
  sizesOf,
} from '../../pickle/shapes';
import { latin1Bytes } from '../../pickle/text';
import { bytesLiteralOf, bytesTextOf } from '../bytes/pickled';
import { elementText } from '../tensors/element-text';
import { byteSwapped, isNumeric } from '../tensors/elements';
import { pickledDtypeOf } from '../tensors/numpy';
import { deviceOf } from '../tensors/torch';
import type { ValueKind } from '../tree/rows';
import { complexText, quoted } from './python-text';
import type { Scalar } from './value';

export interface Familiar {
  kind: ValueKind;
  type: string;
  text: string;
  /** What stands for it in JSON, where that is not `text`. */
  scalar?: Scalar;
}

/** `repr` spells a node, within the caller's budget. */
type Recogniser = (
  graph: Graph,
  call: Node,
  callee: string,
  repr: (node: Node) => string,
) => Familiar | undefined;

const two = (value: number) => String(value).padStart(2, '0');
const shortName = (dotted: string) => dotted.slice(dotted.lastIndexOf('.') + 1);

function clock(bytes: Uint8Array): string {
  const micro = (bytes[3]! << 16) | (bytes[4]! << 8) | bytes[5]!;
  return `${two(bytes[0]! & 0x7f)}:${two(bytes[1]!)}:${two(bytes[2]!)}${micro ? `.${String(micro).padStart(6, '0')}` : ''}`;
}

const dateOrTime: Recogniser = (graph, call, callee, repr) => {
  const type = shortName(callee);
  const bytes = latin1Bytes(bytesTextOf(graph, argumentOf(graph, call, 0)) ?? '');
  if (bytes.length !== { date: 4, time: 6, datetime: 10 }[type]) return undefined;
  const date = `${String(bytes[0]! * 256 + bytes[1]!).padStart(4, '0')}-${two(bytes[2]! & 0x7f)}-${two(bytes[3]!)}`;
  const text =
    type === 'date' ? date : type === 'time' ? clock(bytes) : `${date} ${clock(bytes.subarray(4))}`;
  const zone = argumentOf(graph, call, 1);
  return { kind: 'object', type, text: zone ? `${text} ${repr(zone)}` : text };
};

function secondsOf(graph: Graph, timedelta: Node): number {
  const [days = 0, seconds = 0, micro = 0] = [0, 1, 2].map((i) =>
    numberOf(graph, argumentOf(graph, timedelta, i)),
  );
  return days * 86_400 + seconds + micro / 1e6;
}

const timedelta: Recogniser = (graph, call) => {
  const total = secondsOf(graph, call);
  const days = Math.floor(total / 86_400);
  const rest = total - days * 86_400;
  const seconds = (rest % 60).toFixed(6).padStart(9, '0').replace(/\.0+$/, '');
  const time = `${Math.floor(rest / 3600)}:${two(Math.floor(rest / 60) % 60)}:${seconds}`;
  return {
    kind: 'object',
    type: 'timedelta',
    text: days ? `${days} day${Math.abs(days) === 1 ? '' : 's'}, ${time}` : time,
  };
};

const timezone: Recogniser = (graph, call) => {
  const minutes = Math.round(secondsOf(graph, argumentOf(graph, call, 0)) / 60);
  const offset = `${minutes < 0 ? '-' : '+'}${two(Math.floor(Math.abs(minutes) / 60))}:${two(Math.abs(minutes) % 60)}`;
  return { kind: 'object', type: 'timezone', text: minutes ? `UTC${offset}` : 'UTC' };
};

const path: Recogniser = (graph, call, callee) => {
  const separator = callee.includes('Windows') ? '\\' : '/';
  const parts = Array.from(argumentsOf(graph, call).subarray(0, 256), (part) => textOf(graph, part) ?? '?');
  const whole = parts.reduce(
    (left, part) => (left === '' || left.endsWith(separator) ? left + part : left + separator + part),
    '',
  );
  return { kind: 'text', type: shortName(callee), text: quoted(whole || '.'), scalar: whole || '.' };
};

const numpyScalar: Recogniser = (graph, call) => {
  const type = pickledDtypeOf(graph, argumentOf(graph, call, 0));
  const literal = bytesLiteralOf(graph, argumentOf(graph, call, 1));
  if (!type || !literal || isBulk(graph, literal) || type.dtype.kind === 'object') return undefined;
  const { dtype } = type;
  const bytes = latin1Bytes(stringOf(graph, literal)!);
  if (bytes.length !== dtype.size) return undefined;
  const text = elementText(dtype, type.bigEndian ? byteSwapped(dtype, bytes) : bytes);
  const named = { type: `numpy.${dtype.name}`, text };
  if (dtype.kind === 'bool') return { ...named, kind: 'bool', scalar: bytes[0] !== 0 };
  if (!isNumeric(dtype)) return { ...named, kind: 'object' };
  return {
    ...named,
    kind: 'number',
    scalar: dtype.kind === 'float' ? Number(text.replace('inf', 'Infinity')) : BigInt(text),
  };
};

const spelledAsCall: Recogniser = (graph, call, callee, repr) => {
  const parts = Array.from(argumentsOf(graph, call).subarray(0, 3), repr);
  return { kind: 'object', type: shortName(callee), text: `${shortName(callee)}(${parts.join(', ')})` };
};

function described(
  kind: ValueKind,
  type: string,
  text: (graph: Graph, call: Node) => string | undefined,
): Recogniser {
  return (graph, call) => {
    const found = text(graph, call);
    return found === undefined ? undefined : { kind, type, text: found };
  };
}

const firstText = (graph: Graph, call: Node) => textOf(graph, argumentOf(graph, call, 0));

const RECOGNISERS = new Map<string, Recogniser>([
  ['datetime.datetime', dateOrTime],
  ['datetime.date', dateOrTime],
  ['datetime.time', dateOrTime],
  ['datetime.timedelta', timedelta],
  ['datetime.timezone', timezone],
  ['decimal.Decimal', described('number', 'Decimal', firstText)],
  ['fractions.Fraction', spelledAsCall],
  ['builtins.range', spelledAsCall],
  ['builtins.slice', spelledAsCall],
  [
    'builtins.complex',
    described('number', 'complex', (graph, call) =>
      complexText(
        numberOf(graph, argumentOf(graph, call, 0)) ?? 0,
        numberOf(graph, argumentOf(graph, call, 1)) ?? 0,
      ),
    ),
  ],
  [
    'uuid.UUID',
    described('object', 'UUID', (graph, call) =>
      BigInt.asUintN(128, BigInt(intOf(graph, attributeOf(graph, call, 'int')) ?? 0))
        .toString(16)
        .padStart(32, '0')
        .replace(/^(.{8})(.{4})(.{4})(.{4})/, '$1-$2-$3-$4-'),
    ),
  ],
  [
    're._compile',
    described(
      'object',
      're.Pattern',
      (graph, call) => `re.compile(${quoted(stringOf(graph, argumentOf(graph, call, 0)) ?? '')})`,
    ),
  ],
  ['torch.device', described('object', 'torch.device', deviceOf)],
  ['torch.serialization._get_layout', described('object', 'torch.layout', firstText)],
  [
    'torch.Size',
    described('object', 'torch.Size', (graph, call) => {
      const sizes = sizesOf(graph, call);
      return sizes && `[${sizes.join(', ')}]`;
    }),
  ],
  [
    'numpy.dtype',
    described('object', 'numpy.dtype', (graph, call) => pickledDtypeOf(graph, call)?.dtype.name),
  ],
  ['numpy.core.multiarray.scalar', numpyScalar],
  ['numpy._core.multiarray.scalar', numpyScalar],
  ['dill._dill._load_type', described('global', 'type', firstText)],
  ['cloudpickle.cloudpickle._builtin_type', described('global', 'type', firstText)],
]);

/** `getattr(Class, "name")` is how an Enum member, a nested class or a method may be written. */
function member(graph: Graph, call: Node): Familiar | undefined {
  const owner = nameOf(graph, argumentOf(graph, call, 0));
  const name = textOf(graph, argumentOf(graph, call, 1));
  return owner && name ? { kind: 'global', type: owner, text: `${shortName(owner)}.${name}` } : undefined;
}

/** A class called with one scalar and given no state: how an Enum member is written. */
function enumMember(
  graph: Graph,
  call: Node,
  callee: string,
  repr: (node: Node) => string,
): Familiar | undefined {
  const value = argumentOf(graph, call, 0);
  const isScalar =
    value !== 0 &&
    graph.kind(value) < Kind.Tuple &&
    !isBulk(graph, value) &&
    argumentOf(graph, call, 1) === 0;
  if (!isScalar || graph.wasModified(call) || !/^[A-Z]/.test(shortName(callee))) return undefined;
  if (opcodeAt(graph, call).code !== Op.REDUCE) return undefined;
  return { kind: 'object', type: callee, text: `${shortName(callee)}(${repr(value)})` };
}

export function familiarOf(
  graph: Graph,
  call: Node,
  className: string,
  repr: (node: Node) => string,
): Familiar | undefined {
  if (calleeOf(graph, call) === 'builtins.getattr') return member(graph, call);
  const recognise = /^pathlib(\._local)?\.\w*Path$/.test(className)
    ? path
    : (RECOGNISERS.get(className) ?? enumMember);
  return recognise(graph, call, className, repr);
}
