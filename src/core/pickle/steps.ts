import { DamageError } from '../damage';
import { Kind, Role, type GlobalName, type Graph, type Node } from './graph';
import type { Machine } from './machine';
import { unsignedAt, type Opcode, type OpcodeName } from './opcodes';
import { python3Name } from './python2-names';
import { isBulk, textOf } from './scalars';
import { latin1, utf8 } from './text';

// Opcodes that push one new value, which is read from their argument later, if ever.
const LITERALS: Partial<Record<OpcodeName, Kind>> = {
  NONE: Kind.None,
  NEWTRUE: Kind.Bool,
  NEWFALSE: Kind.Bool,
  BININT: Kind.Int,
  BININT1: Kind.Int,
  BININT2: Kind.Int,
  LONG1: Kind.Int,
  LONG4: Kind.Int,
  BINFLOAT: Kind.Float,
  UNICODE: Kind.Text,
  SHORT_BINUNICODE: Kind.Text,
  BINUNICODE: Kind.Text,
  BINUNICODE8: Kind.Text,
  SHORT_BINBYTES: Kind.Bytes,
  BINBYTES: Kind.Bytes,
  BINBYTES8: Kind.Bytes,
  BYTEARRAY8: Kind.ByteArray,
  SHORT_BINSTRING: Kind.Str2,
  BINSTRING: Kind.Str2,
  EMPTY_TUPLE: Kind.Tuple,
  EMPTY_LIST: Kind.List,
  EMPTY_DICT: Kind.Dict,
  EMPTY_SET: Kind.Set,
  EXT1: Kind.Extension,
  EXT2: Kind.Extension,
  EXT4: Kind.Extension,
  NEXT_BUFFER: Kind.Buffer,
};

export const TO_MARK = -1;

// Opcodes that take items off the stack: how many, their role, and the kind made of them.
// With no kind, they are added to the item below.
export const GATHERERS: Partial<Record<OpcodeName, [count: number, role: Role, kind?: Kind]>> = {
  TUPLE1: [1, Role.Items, Kind.Tuple],
  TUPLE2: [2, Role.Items, Kind.Tuple],
  TUPLE3: [3, Role.Items, Kind.Tuple],
  TUPLE: [TO_MARK, Role.Items, Kind.Tuple],
  LIST: [TO_MARK, Role.Items, Kind.List],
  DICT: [TO_MARK, Role.Pairs, Kind.Dict],
  FROZENSET: [TO_MARK, Role.Items, Kind.FrozenSet],
  REDUCE: [2, Role.Operands, Kind.Call],
  NEWOBJ: [2, Role.Operands, Kind.Call],
  NEWOBJ_EX: [3, Role.Operands, Kind.Call],
  BINPERSID: [1, Role.Operands, Kind.Persistent],
  STACK_GLOBAL: [2, Role.Operands, Kind.Global],
  APPEND: [1, Role.Items],
  APPENDS: [TO_MARK, Role.Items],
  ADDITEMS: [TO_MARK, Role.Items],
  SETITEM: [2, Role.Pairs],
  SETITEMS: [TO_MARK, Role.Pairs],
  BUILD: [1, Role.State],
};

const INTEGER = /^[+-]?\d+$/;
const FLOAT = /^[+-]?(\d+(\.\d*)?|\.\d+)(e[+-]?\d+)?$|^[+-]?(inf|infinity|nan)$/i;
const LONGEST_NUMBER = 1_000_000;
const LONGEST_FLOAT = 400;
const LONGEST_NAMES = 8192;

/** Runs one instruction, whichever it is, but for PROTO, FRAME and STOP. */
export class Stepper {
  protocol = 0;
  /** Called with each global as it is met. */
  onGlobal: (name: GlobalName) => void = () => {};

  constructor(
    private readonly graph: Graph,
    private readonly machine: Machine,
  ) {}

  /** `instruction` holds the opcode and its argument, or the start of a bulk argument. */
  step(opcode: Opcode, instruction: Uint8Array, offset: number): void {
    const { graph, machine } = this;
    const { name } = opcode;
    const literal = LITERALS[name];
    if (literal !== undefined) return machine.push(graph.addNode(literal, offset));
    const gatherer = GATHERERS[name];
    if (gatherer) return this.gather(name, offset, ...gatherer);
    switch (name) {
      case 'INT':
      case 'LONG':
      case 'FLOAT':
        return machine.push(graph.addNode(this.numberKind(name, instruction, offset), offset));
      case 'STRING': {
        const quote = instruction[1];
        const last = instruction.length - (this.endsInCr(instruction) ? 3 : 2);
        if (last < 2 || (quote !== 0x27 && quote !== 0x22) || instruction[last] !== quote) {
          throw new DamageError('corrupt', offset, 'a STRING is not in quotes');
        }
        return machine.push(graph.addNode(Kind.Str2, offset));
      }
      case 'PERSID': {
        const id = graph.addNode(Kind.Text, offset);
        return machine.push(graph.addRun(graph.addNode(Kind.Persistent, offset), Role.Operands, [id]));
      }
      case 'GLOBAL':
        return machine.push(this.globalFromLines(instruction, offset));
      case 'INST':
        return this.call(this.globalFromLines(instruction, offset), machine.popToMark(offset), offset);
      case 'OBJ': {
        const items = machine.popToMark(offset);
        if (items.length === 0) throw new DamageError('corrupt', offset, 'OBJ has no class');
        return this.call(items[0]!, items.subarray(1), offset);
      }
      case 'MARK':
        machine.marks[machine.markCount++] = machine.floor;
        machine.floor = machine.depth;
        return;
      case 'POP':
        if (machine.depth > machine.floor || machine.markCount === 0) machine.pop(offset);
        else machine.popToMark(offset);
        return;
      case 'POP_MARK':
        return void machine.popToMark(offset);
      case 'DUP':
        return machine.push(machine.top(offset));
      case 'READONLY_BUFFER':
        return void machine.top(offset);
      case 'MEMOIZE':
        return machine.put(machine.memoCount, offset);
      case 'PUT':
      case 'BINPUT':
      case 'LONG_BINPUT':
        return machine.put(this.slot(opcode, instruction, offset), offset);
      case 'GET':
      case 'BINGET':
      case 'LONG_BINGET': {
        const slot = this.slot(opcode, instruction, offset);
        const node = machine.recall(slot);
        if (node === 0)
          throw new DamageError('corrupt', offset, `${name} asks for memo slot ${slot}, which is empty`);
        return machine.push(node);
      }
    }
  }

  private gather(name: OpcodeName, offset: number, count: number, role: Role, kind?: Kind): void {
    const { graph, machine } = this;
    if (count !== TO_MARK && machine.depth - count < machine.floor) {
      throw new DamageError('corrupt', offset, `${name} finds too little on the stack`);
    }
    const items =
      count === TO_MARK
        ? machine.popToMark(offset)
        : machine.stack.subarray(machine.depth - count, machine.depth);
    if (count !== TO_MARK) machine.depth -= count;
    if (role === Role.Pairs && items.length % 2 === 1) {
      throw new DamageError('corrupt', offset, `${name} finds a key with no value`);
    }
    if (kind === undefined) {
      const owner = machine.top(offset);
      if (graph.kind(owner) < Kind.ByteArray) {
        throw new DamageError('corrupt', offset, `${name} adds to a value that can't change`);
      }
      return void graph.addRun(owner, role, items);
    }
    const node = graph.addRun(graph.addNode(kind, offset), role, items);
    if (kind === Kind.Global) {
      const [module, member] = Array.from(items, (item) =>
        isBulk(graph, item) ? undefined : textOf(graph, item),
      );
      this.name(node, module, member);
    }
    machine.push(node);
  }

  private call(callee: Node, items: Int32Array, offset: number): void {
    const { graph } = this;
    const tuple = graph.addRun(graph.addNode(Kind.Tuple, offset), Role.Items, items);
    this.machine.push(graph.addRun(graph.addNode(Kind.Call, offset), Role.Operands, [callee, tuple]));
  }

  private globalFromLines(instruction: Uint8Array, offset: number): Node {
    if (instruction.length > LONGEST_NAMES)
      throw new DamageError('corrupt', offset, 'a name is far too long');
    const [module, name] = utf8(instruction, 1).split(this.endsInCr(instruction) ? /\r?\n/ : '\n');
    if (!module || !name) throw new DamageError('corrupt', offset, 'a global has an empty name');
    const node = this.graph.addNode(Kind.Global, offset);
    this.name(node, module, name);
    return node;
  }

  private readonly names = new Map<string, GlobalName>();

  private name(node: Node, writtenModule: string | undefined, writtenName: string | undefined): void {
    const written = { module: writtenModule ?? '<computed>', name: writtenName ?? '<computed>' };
    const key = `${this.protocol < 3}\n${written.module.length}\n${written.module}${written.name}`;
    let global = this.names.get(key);
    if (!global) {
      // dill names the main module's dict in Python 2's way at every protocol.
      const isOld = this.protocol < 3 || (written.module === '__builtin__' && written.name === '__main__');
      const [module, name] = isOld
        ? python3Name(written.module, written.name)
        : [written.module, written.name];
      const resolved = writtenModule !== undefined && writtenName !== undefined;
      this.names.set(key, (global = { module, name, dotted: `${module}.${name}`, written, resolved }));
    }
    this.graph.globals.set(node, global);
    this.onGlobal(global);
  }

  private numberKind(name: OpcodeName, instruction: Uint8Array, offset: number): Kind {
    const text = this.line(instruction, offset);
    if (name === 'INT' && (text === '00' || text === '01')) return Kind.Bool;
    if (
      name === 'FLOAT'
        ? text.length < LONGEST_FLOAT && FLOAT.test(text)
        : INTEGER.test(name === 'LONG' ? text.replace(/L$/, '') : text)
    ) {
      return name === 'FLOAT' ? Kind.Float : Kind.Int;
    }
    throw new DamageError('corrupt', offset, `${name} is not followed by a number`);
  }

  private slot(opcode: Opcode, instruction: Uint8Array, offset: number): number {
    if (opcode.layout !== 'line') return unsignedAt(instruction, 1, opcode.head - 1);
    const text = this.line(instruction, offset);
    if (/^\d{1,15}$/.test(text)) return Number(text);
    throw new DamageError('corrupt', offset, `${opcode.name} is not followed by a memo slot`);
  }

  private line(instruction: Uint8Array, offset: number): string {
    if (instruction.length > LONGEST_NUMBER)
      throw new DamageError('limit', offset, 'a number has over a million digits');
    return latin1(instruction, 1, instruction.length - (this.endsInCr(instruction) ? 2 : 1));
  }

  /** Python never ends these lines in CR, so one that does was converted, and the others with it. */
  private endsInCr(instruction: Uint8Array): boolean {
    const found = instruction[instruction.length - 2] === 0x0d;
    this.graph.crlf ||= found;
    return found;
  }
}
