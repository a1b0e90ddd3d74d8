import type { Task } from '../../task';
import { aligned, isNumeric, numbersOf, valueTable, type Numbers } from './elements';
import { blockElements, isContiguous } from './read';
import { product, type Tensor } from './tensor';
import { blocksOf, checkWork, sparseEntriesOf, valueDtypeOf } from './values';

export const HISTOGRAM_BINS = 64;

/** Plain JSON. Apart from the counts, all figures are of the finite values, and null where there are none. */
export interface Statistics {
  count: number;
  zeros: number;
  nan: number;
  inf: number;
  min: number | null;
  max: number | null;
  /** Null for a complex tensor, whose other figures are of its magnitudes. */
  sum: number | null;
  mean: number | null;
  /** With Bessel's correction, as torch has it. */
  std: number | null;
  /** Counts in equal bins from `min` to `max`. */
  histogram: number[];
}

/** Values, each of which stands for `weight` elements. */
interface Batch {
  values: Numbers;
  weight: number;
  /** Where each value has a count of its own besides. */
  counts?: Float64Array;
}

/** Below this, looking each element up is quicker than passing over all 65,536 patterns. */
const WORTH_COUNTING = 20_000;

/** Null where the elements are no numbers, or aren't in the file. Progress is in elements. */
export async function statisticsOf(tensor: Tensor, task: Task = {}): Promise<Statistics | null> {
  const dtype = valueDtypeOf(tensor);
  if (tensor.data.layout === 'none' || !(isNumeric(dtype) || dtype.kind === 'complex')) return null;
  const stored = await storedBlocks(tensor);
  const byPattern = dtype.size <= 2 && stored.count > WORTH_COUNTING;
  const passes = byPattern || stored.blockCount <= 1 ? 1 : 2;
  let done = 0;
  async function* blocks() {
    for await (const block of stored.read()) {
      task.signal?.throwIfAborted();
      yield block;
      task.onProgress?.((done += block.length / dtype.size) / passes, stored.count);
    }
  }
  async function* batches(): AsyncGenerator<Batch> {
    const { weight, implicitZeros } = stored;
    if (implicitZeros > 0) yield { values: Float64Array.of(0), weight: implicitZeros };
    if (byPattern)
      return yield { values: valueTable(dtype), weight, counts: await countPatterns(blocks(), dtype.size) };
    for await (const block of blocks()) {
      const values = numbersOf(dtype, block);
      yield { values: dtype.kind === 'complex' ? magnitudes(values) : values, weight };
    }
  }

  // The bins depend on the range, so they take a second pass: over what the first kept, if that is little.
  const moments = new Moments();
  const kept: Batch[] = [];
  for await (const batch of batches()) {
    moments.add(batch);
    if (passes === 1) kept.push(batch);
  }
  const { finite, min, max, sum, squares, zeros, nan } = moments;
  const histogram = new Float64Array(finite > 0 ? HISTOGRAM_BINS : 0);
  if (finite > 0)
    for await (const batch of passes === 1 ? kept : batches()) addToBins(histogram, batch, min, max);

  const count = product(tensor.shape);
  const figure = (value: number) => (finite > 0 && Number.isFinite(value) ? value : null);
  return {
    count,
    zeros,
    nan,
    inf: moments.inf,
    min: figure(min),
    max: figure(max),
    sum: dtype.kind === 'complex' || !Number.isFinite(sum) ? null : sum,
    mean: figure(sum / finite),
    std: figure(Math.sqrt(squares / (finite - 1))),
    histogram: Array.from(histogram),
  };
}

interface StoredBlocks {
  count: number;
  blockCount: number;
  weight: number;
  implicitZeros: number;
  read(): AsyncIterable<Uint8Array> | Iterable<Uint8Array>;
}

/** Order does not matter here, so a view is read as it lies in the file, and a repeated element once. */
async function storedBlocks(whole: Tensor): Promise<StoredBlocks> {
  const { data, shape } = whole;
  if (data.layout === 'sparse') {
    const { positions, packed } = await sparseEntriesOf(whole, data);
    const count = positions.length;
    return { count, blockCount: 1, weight: 1, implicitZeros: product(shape) - count, read: () => [packed] };
  }
  let tensor = whole;
  if (
    data.layout === 'dense' &&
    !data.quantization &&
    !isContiguous(shape, data.strides) &&
    !shape.includes(0)
  ) {
    const axes = [...shape.keys()]
      .filter((axis) => data.strides[axis]! > 0)
      .sort((a, b) => data.strides[b]! - data.strides[a]!);
    tensor = {
      ...whole,
      shape: axes.map((axis) => shape[axis]!),
      data: { ...data, strides: axes.map((axis) => data.strides[axis]!) },
    };
  }
  checkWork(tensor);
  const count = product(tensor.shape);
  const most = blockElements(tensor);
  return {
    count,
    blockCount: Math.ceil(count / most),
    weight: count && product(shape) / count,
    implicitZeros: 0,
    read: () => blocksOf(tensor, most),
  };
}

/** A type of one or two bytes has so few values that counting each is the whole job. */
async function countPatterns(blocks: AsyncIterable<Uint8Array>, size: number): Promise<Float64Array> {
  const totals = new Float64Array(256 ** size);
  const counts = new Int32Array(totals.length);
  const flush = () => {
    for (let i = 0; i < counts.length; i++) totals[i]! += counts[i]!;
    counts.fill(0);
  };
  let unflushed = 0;
  for await (const block of blocks) {
    if ((unflushed += block.length) >= 2 ** 31) {
      flush();
      unflushed = block.length;
    }
    if (size === 1) countBytes(block, counts);
    else countPairs(aligned(block, 4), counts);
  }
  flush();
  return totals;
}

function countBytes(bytes: Uint8Array, counts: Int32Array): void {
  for (let i = 0; i < bytes.length; i++) counts[bytes[i]!]!++;
}

function countPairs(bytes: Uint8Array, counts: Int32Array): void {
  const words = new Int32Array(bytes.buffer, bytes.byteOffset, (bytes.length >> 3) * 2);
  for (let i = 0; i < words.length; i += 2) {
    const first = words[i]!;
    const second = words[i + 1]!;
    counts[first & 0xffff]! += 1;
    counts[first >>> 16]! += 1;
    counts[second & 0xffff]! += 1;
    counts[second >>> 16]! += 1;
  }
  for (let at = words.length * 4; at < bytes.length; at += 2) counts[bytes[at]! | (bytes[at + 1]! << 8)]!++;
}

function magnitudes(pairs: Numbers): Float64Array {
  return Float64Array.from({ length: pairs.length / 2 }, (_, i) =>
    Math.hypot(pairs[2 * i]!, pairs[2 * i + 1]!),
  );
}

class Moments {
  finite = 0;
  zeros = 0;
  nan = 0;
  inf = 0;
  min = Infinity;
  max = -Infinity;
  sum = 0;
  /** Of the distances from the mean. */
  squares = 0;

  add({ values, weight, counts }: Batch): void {
    let { min, max } = this;
    let [finite, zeros, nan, inf, sum, squares] = [0, 0, 0, 0, 0, 0];
    for (let i = 0; i < values.length; i++) {
      const count = counts ? counts[i]! : 1;
      const value = values[i]!;
      if (count === 0) continue;
      if (value - value !== 0) {
        if (Number.isNaN(value)) nan += count;
        else inf += count;
        continue;
      }
      finite += count;
      sum += value * count;
      if (value === 0) zeros += count;
      if (value < min) min = value;
      if (value > max) max = value;
    }
    // About the batch's own mean, since a sum of plain squares loses everything when the mean is large.
    const mean = sum / finite;
    for (let i = 0; i < values.length; i++) {
      const value = values[i]!;
      const count = counts ? counts[i]! : 1;
      if (value - value === 0 && count > 0) squares += (value - mean) * (value - mean) * count;
    }
    finite *= weight;
    if (this.finite > 0 && finite > 0)
      this.squares += ((mean - this.sum / this.finite) ** 2 * this.finite * finite) / (this.finite + finite);
    this.squares += squares * weight;
    this.finite += finite;
    this.sum += sum * weight;
    this.zeros += zeros * weight;
    this.nan += nan * weight;
    this.inf += inf * weight;
    this.min = min;
    this.max = max;
  }
}

function addToBins(bins: Float64Array, { values, weight, counts }: Batch, min: number, max: number): void {
  // Halved where the range itself would overflow.
  const shrink = Number.isFinite(max - min) ? 1 : 0.5;
  const low = min * shrink;
  const width = max * shrink - low || 1;
  for (let i = 0; i < values.length; i++) {
    const value = values[i]!;
    if (!(value >= min && value <= max)) continue;
    const bin = (((value * shrink - low) / width) * HISTOGRAM_BINS) | 0;
    bins[bin < HISTOGRAM_BINS ? bin : HISTOGRAM_BINS - 1]! += counts ? counts[i]! * weight : weight;
  }
}
