import { DamageError } from '../../damage';
import { UserError } from '../../errors';
import { Pacer, type Task } from '../../task';
import type { Contents, PickleStream } from '../contents';
import { isNumeric } from '../tensors/elements';
import { bytesToRead } from '../tensors/survey';
import { MISSING_DATA, type Tensor } from '../tensors/tensor';
import { type Child, type Place, type Value } from '../values/value';
import { compareTensors, type ValueChange } from './tensors';

export interface Difference {
  /** Python from the loaded value. */
  path: string;
  /** `unread`: the data of one side could not be read, so nothing is known. */
  kind: 'removed' | 'added' | 'type' | 'shape' | 'dtype' | 'value' | 'unread';
  /** Each side in one line; null where it has no such value. */
  a: string | null;
  b: string | null;
  /** For tensors whose elements were compared. */
  change?: ValueChange;
}

export interface Comparison {
  /** Keys, shapes and types in the files' order, then values, the largest change first. At most 10,000. */
  differences: Difference[];
  total: number;
  /** Pairs of tensors found equal. */
  equalTensors: number;
}

const MOST_DIFFERENCES = 10_000;
const MOST_REPAIRINGS = 5_000_000;
// What a format adds to a state dict.
const BOOKKEEPING = new Set(['._metadata', '.__metadata__']);
const PLAIN_MAPPINGS = new Set(['dict', 'OrderedDict', 'NpzFile']);

interface Pair {
  a: Value | undefined;
  b: Value | undefined;
  step: string;
}

/** Compares what the files would load as. The device, the format and the order of keys don't count. */
export async function compare(
  a: Pick<Contents, 'root' | 'tensors'>,
  b: Pick<Contents, 'root'>,
  task: Task = {},
): Promise<Comparison> {
  const found: Comparison = { differences: [], total: 0, equalTensors: 0 };
  const totalBytes = a.tensors.reduce((sum, tensor) => sum + bytesToRead(tensor), 0);
  let doneBytes = 0;
  const pacer = new Pacer(task);
  const entered = new EnteredPairs();
  const open: { pairs: Iterator<Pair>; step: string }[] = [
    { pairs: [{ a: a.root, b: b.root, step: '' }].values(), step: '' },
  ];

  function report(pair: Pair, kind: Difference['kind'], change?: ValueChange): void {
    if (found.total++ >= MOST_DIFFERENCES) return;
    const path =
      (open.length > 200 ? '…' : '') +
      open
        .slice(-200)
        .map((level) => level.step)
        .join('') +
      pair.step;
    const line = (value: Value | undefined) =>
      value ? (kind === 'type' || value.count > 0 ? `${value.type} ` : '') + value.preview() : null;
    found.differences.push({ path, kind, a: line(pair.a), b: line(pair.b), ...(change && { change }) });
  }

  async function compareData(pair: Pair, x: Tensor, y: Tensor): Promise<void> {
    if (x.shape.join() !== y.shape.join()) return report(pair, 'shape');
    const sameType = x.dtype.name === y.dtype.name;
    if (x.data === MISSING_DATA || y.data === MISSING_DATA) return report(pair, 'unread');
    if (
      x.data.layout === 'none' ||
      y.data.layout === 'none' ||
      !(sameType || (isNumeric(x.dtype) && isNumeric(y.dtype)))
    ) {
      if (!sameType || x.data.layout !== y.data.layout) report(pair, sameType ? 'value' : 'dtype');
      return;
    }
    const onProgress = (done: number, of: number) =>
      task.onProgress?.(Math.min(totalBytes, doneBytes + (bytesToRead(x) * done) / of), totalBytes);
    try {
      const change = await compareTensors(x, y, { ...task, onProgress });
      if (!sameType || change.changed > 0) report(pair, sameType ? 'value' : 'dtype', change);
      else found.equalTensors++;
    } catch (error) {
      task.signal?.throwIfAborted();
      if (!(error instanceof DamageError || error instanceof UserError)) throw error;
      report(pair, 'unread');
    }
    doneBytes += bytesToRead(x);
  }

  for (let top; (top = open.at(-1));) {
    if (pacer.isDue()) await pacer.pause();
    const next = top.pairs.next();
    if (next.done) {
      open.pop();
      continue;
    }
    const pair = next.value;
    const { a: x, b: y } = pair;
    if (!x || !y) report(pair, x ? 'removed' : 'added');
    else if (!isSameType(x, y)) report(pair, 'type');
    else if (x.scalar && y.scalar) {
      if (!Object.is(await x.scalar(Infinity), await y.scalar(Infinity))) report(pair, 'value');
    } else if (x.count + y.count === 0 && !x.tensor) {
      if (x.preview() !== y.preview()) report(pair, 'value');
    } else if (!x.place || !y.place || entered.add(x.place, y.place)) {
      if (x.tensor && y.tensor) await compareData(pair, x.tensor, y.tensor);
      open.push({ pairs: pairsOf(x, y), step: pair.step });
    }
  }
  const size = ({ kind, change }: Difference) =>
    kind === 'value' ? (change ? (change.largest ?? 1e308) : 1e308) : Number.MAX_VALUE;
  found.differences.sort((x, y) => size(y) - size(x));
  return found;
}

function isSameType(a: Value, b: Value): boolean {
  if (a.kind !== b.kind) return false;
  return (
    a.kind === 'tensor' || a.type === b.type || (PLAIN_MAPPINGS.has(a.type) && PLAIN_MAPPINGS.has(b.type))
  );
}

function* pairsOf(a: Value, b: Value): Generator<Pair> {
  // A set's order changes from one process to the next, so its members go by their text.
  const isSet = /^(frozen)?set$/.test(a.type);
  const stepOf = (child: Child) => (isSet ? `{${child.value.preview()}}` : child.step);
  const counts = (step: string) => a.kind !== 'dict' || !BOOKKEEPING.has(step);
  let index = 0;
  for (; !isSet && index < Math.min(a.count, b.count); index++) {
    const [x, y] = [a.child(index), b.child(index)];
    if (x.step !== y.step) break;
    if (counts(x.step)) yield { a: x.value, b: y.value, step: x.step };
  }
  const unmatched = new Map<string, number[]>();
  for (let i = b.count - 1; i >= index; i--) {
    const step = stepOf(b.child(i));
    if (unmatched.get(step)?.push(i) === undefined) unmatched.set(step, [i]);
  }
  for (; index < a.count; index++) {
    const child = a.child(index);
    const step = stepOf(child);
    const match = unmatched.get(step)?.pop();
    if (counts(step))
      yield { a: child.value, b: match === undefined ? undefined : b.child(match).value, step };
  }
  for (const [step, indices] of [...unmatched].reverse()) {
    for (const i of counts(step) ? indices : []) yield { a: undefined, b: b.child(i).value, step };
  }
}

/** Each pair of objects is compared once, so sharing and cycles cost nothing. */
class EnteredPairs {
  // Nearly every object only ever meets one partner.
  private readonly partners = new Map<PickleStream, { other: PickleStream; nodes: Int32Array }>();
  private readonly others = new Set<string>();
  private readonly numbers = new Map<PickleStream, number>();

  /** Whether the pair is new. */
  add(a: Place, b: Place): boolean {
    if (!this.partners.has(a.stream))
      this.partners.set(a.stream, { other: b.stream, nodes: new Int32Array(a.stream.graph.nodeCount) });
    const { other, nodes } = this.partners.get(a.stream)!;
    if (other === b.stream && nodes[a.node] === b.node) return false;
    if (other === b.stream && nodes[a.node] === 0) return Boolean((nodes[a.node] = b.node));
    if (this.others.size > MOST_REPAIRINGS)
      throw new UserError('The two files share their objects in ways too different to compare.');
    const key = [a, b].map(({ stream, node }) => `${this.numberOf(stream)}:${node}`).join();
    return this.others.size < this.others.add(key).size;
  }

  private numberOf(stream: PickleStream): number {
    if (!this.numbers.has(stream)) this.numbers.set(stream, this.numbers.size);
    return this.numbers.get(stream)!;
  }
}
