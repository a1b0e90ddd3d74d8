import type { Task } from '../../task';
import { isNumeric, numbersOf, type Numbers } from '../tensors/elements';
import { blockElements } from '../tensors/read';
import { product, type Tensor } from '../tensors/tensor';
import { blocksOf, checkWork, sparseEntriesOf, valueDtypeOf } from '../tensors/values';

export interface ValueChange {
  /** Elements that differ. NaN equals NaN here, and 0 equals -0. */
  changed: number;
  count: number;
  /** The largest distance between two elements. Null where one of them is not finite, or they are no numbers. */
  largest: number | null;
  /** The norm of the difference over the norm of the first, on the finite elements. */
  relative: number | null;
}

/** For two tensors of one shape, whose types are the same or both numeric. Progress is in elements. */
export async function compareTensors(a: Tensor, b: Tensor, task: Task): Promise<ValueChange> {
  const count = product(a.shape);
  const [typeA, typeB] = [valueDtypeOf(a), valueDtypeOf(b)];
  const sameType = typeA.name === typeB.name;
  const tally = new Tally();
  const take = (packedA: Uint8Array, packedB: Uint8Array) => {
    const isNumber = isNumeric(typeA) || typeA.kind === 'complex';
    // Doubles can't tell all 64-bit integers apart.
    const byBytes =
      sameType && (!isNumber || (typeA.kind !== 'float' && typeA.kind !== 'complex' && typeA.size === 8));
    const counted = byBytes ? differingElements(packedA, packedB, typeA.size) : undefined;
    if (isNumber)
      tally.add(
        numbersOf(typeA, packedA),
        numbersOf(typeB, packedB),
        typeA.kind === 'complex' ? 2 : 1,
        counted,
      );
    else tally.addUnmeasured(counted!);
  };
  if (a.data.layout === 'sparse' && b.data.layout === 'sparse') {
    take(
      ...aligned(await sparseEntriesOf(a, a.data), typeA.size, await sparseEntriesOf(b, b.data), typeB.size),
    );
    return tally.result(count);
  }
  for (const tensor of [a, b]) checkWork(tensor);
  let done = 0;
  const most = Math.min(blockElements(a), blockElements(b));
  const blocksB = blocksOf(b, most);
  try {
    for await (const packedA of blocksOf(a, most)) {
      task.signal?.throwIfAborted();
      take(packedA, (await blocksB.next()).value as Uint8Array);
      task.onProgress?.((done += packedA.length / typeA.size), count);
    }
  } finally {
    await blocksB.return(undefined);
  }
  return tally.result(count);
}

type Entries = Awaited<ReturnType<typeof sparseEntriesOf>>;

/** Both tensors' elements at each position where either has one. */
function aligned(a: Entries, sizeA: number, b: Entries, sizeB: number): [Uint8Array, Uint8Array] {
  const slots = new Map<number, number>();
  for (const { positions } of [a, b])
    for (const position of positions) if (!slots.has(position)) slots.set(position, slots.size);
  const spread = ({ positions, packed }: Entries, size: number) => {
    const all = new Uint8Array(slots.size * size);
    positions.forEach((position, i) =>
      all.set(packed.subarray(i * size, (i + 1) * size), slots.get(position)! * size),
    );
    return all;
  };
  return [spread(a, sizeA), spread(b, sizeB)];
}

function differingElements(a: Uint8Array, b: Uint8Array, size: number): number {
  let count = 0;
  for (let at = 0; at < a.length; at++) {
    if (a[at] === b[at]) continue;
    count++;
    at += size - 1 - (at % size);
  }
  return count;
}

class Tally {
  private changed = 0;
  private largest = 0;
  private distance = 0;
  private norm = 0;

  /** `parts` numbers make one element. `counted` replaces the count of changes found here. */
  add(a: Numbers, b: Numbers, parts: number, counted?: number): void {
    let [changed, distance, norm, lastChanged] = [0, 0, 0, -1];
    let { largest } = this;
    for (let i = 0; i < a.length; i++) {
      const x = a[i]!;
      const y = b[i]!;
      if (x - x === 0) norm += x * x;
      if (x === y || (Number.isNaN(x) && Number.isNaN(y))) continue;
      const element = parts === 1 ? i : i >> 1;
      if (element !== lastChanged) changed++;
      lastChanged = element;
      const gap = Math.abs(x - y);
      if (gap < Infinity) distance += gap * gap;
      if (!(gap <= largest)) largest = gap < Infinity ? gap : Infinity;
    }
    this.changed += counted ?? changed;
    this.largest = largest;
    this.distance += distance;
    this.norm += norm;
  }

  addUnmeasured(changed: number): void {
    this.changed += changed;
    this.largest = Infinity;
  }

  result(count: number): ValueChange {
    const finite = (value: number) => (Number.isFinite(value) ? value : null);
    return {
      changed: this.changed,
      count,
      largest: finite(this.largest),
      relative: finite(Math.sqrt(this.distance / this.norm)),
    };
  }
}
