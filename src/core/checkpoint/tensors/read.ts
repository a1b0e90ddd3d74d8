import { UserError } from '../../errors';
import { readReusing } from '../bytes/sources';
import type { Dtype } from './dtypes';
import { byteSwapped } from './elements';
import { contiguousStrides, extentOf, product, type DenseData, type Tensor } from './tensor';

const BLOCK_BYTES = 1024 * 1024;
/** A view's bytes are read in one piece, gaps included, while that is at most this long. */
const LONGEST_SPAN = 32 * 1024 * 1024;
const HARMLESS_GAPS = 256 * 1024;

export function denseDataOf({ data }: Tensor): DenseData {
  if (data.layout === 'dense') return data;
  throw new UserError(
    `This tensor has no values to read: ${data.layout === 'none' ? data.why : 'it is not stored as one block'}.`,
  );
}

export function isContiguous(shape: readonly number[], strides: readonly number[]): boolean {
  const packed = contiguousStrides(shape);
  return shape.every((size, axis) => size === 1 || strides[axis] === packed[axis]);
}

/** A part of a view: on each axis, `count` indices from `start`, `step` apart. */
export interface Range {
  start: number;
  count: number;
  step: number;
}

export function narrowed(data: DenseData, ranges: readonly Range[]): DenseData {
  const offset = ranges.reduce((sum, { start }, axis) => sum + start * data.strides[axis]!, data.offset);
  return { ...data, offset, strides: data.strides.map((stride, axis) => stride * ranges[axis]!.step) };
}

/** Boxes that cover the shape in C order, each of at most `most` elements. */
export function* boxesOf(shape: readonly number[], most: number): Generator<Range[]> {
  if (shape.includes(0)) return;
  let axis = shape.length;
  let inner = 1;
  while (axis > 0 && inner * shape[axis - 1]! <= most) inner *= shape[--axis]!;
  const whole = shape.map((count) => ({ start: 0, count, step: 1 }));
  if (axis-- === 0) return yield whole;
  const run = Math.max(1, Math.floor(most / inner));
  const starts = shape.slice(0, axis + 1).fill(0);
  for (let carry = 0; carry >= 0;) {
    yield whole.map((range, i) =>
      i > axis
        ? range
        : { start: starts[i]!, count: i < axis ? 1 : Math.min(run, shape[i]! - starts[i]!), step: 1 },
    );
    for (carry = axis; carry >= 0 && (starts[carry]! += carry === axis ? run : 1) >= shape[carry]!; carry--)
      starts[carry] = 0;
  }
}

/** The stored elements of a view, packed in C order and little-endian. `spare` is a buffer that it may use. */
export async function readPacked(
  dtype: Dtype,
  shape: readonly number[],
  data: DenseData,
  spare?: Uint8Array,
): Promise<Uint8Array> {
  const { size } = dtype;
  let packed: Uint8Array;
  if (isContiguous(shape, data.strides)) {
    const [start, length] = [data.offset * size, product(shape) * size];
    packed = await (spare && spare.length >= length
      ? readReusing(data.bytes, start, spare.subarray(0, length))
      : data.bytes.read(start, length));
  } else {
    packed = new Uint8Array(product(shape) * size);
    if (packed.length > 0)
      await gather(data, size, [...shape], data.offset, packed, 0, contiguousStrides(shape));
  }
  return data.bigEndian ? byteSwapped(dtype, packed) : packed;
}

/** Halves the view along its widest stride until each part is worth reading whole. */
async function gather(
  data: DenseData,
  size: number,
  shape: number[],
  from: number,
  into: Uint8Array,
  to: number,
  steps: number[],
): Promise<void> {
  const { strides } = data;
  const span = extentOf(shape, strides) * size;
  const widest = strides.reduce(
    (best, stride, axis) => (shape[axis]! > 1 && (best < 0 || stride > strides[best]!) ? axis : best),
    -1,
  );
  if (widest >= 0 && span > Math.min(LONGEST_SPAN, HARMLESS_GAPS + 4 * product(shape) * size)) {
    const half = Math.floor(shape[widest]! / 2);
    await gather(data, size, shape.with(widest, half), from, into, to, steps);
    return gather(
      data,
      size,
      shape.with(widest, shape[widest]! - half),
      from + half * strides[widest]!,
      into,
      to + half * steps[widest]!,
      steps,
    );
  }
  copyStrided(
    await data.bytes.read(from * size, span),
    strides,
    into.subarray(to * size),
    steps,
    shape,
    size,
  );
}

/** Strides count elements of `size` bytes. */
export function copyStrided(
  from: Uint8Array,
  fromStrides: readonly number[],
  to: Uint8Array,
  toStrides: readonly number[],
  shape: readonly number[],
  size: number,
): void {
  const last = shape.length - 1;
  const run = shape[last] ?? 1;
  const fromStep = (fromStrides[last] ?? 0) * size;
  const toStep = (toStrides[last] ?? 0) * size;
  const index = shape.map(() => 0);
  for (let rows = product(shape) / run; rows > 0; rows--) {
    let source = 0;
    let target = 0;
    for (let axis = 0; axis < last; axis++) {
      source += index[axis]! * fromStrides[axis]! * size;
      target += index[axis]! * toStrides[axis]! * size;
    }
    for (let i = 0; i < run; i++, source += fromStep, target += toStep) {
      for (let byte = 0; byte < size; byte++) to[target + byte] = from[source + byte]!;
    }
    for (let axis = last - 1; axis >= 0 && ++index[axis]! === shape[axis]; axis--) index[axis] = 0;
  }
}

/** How many elements to take at a time. A scattered view takes more, as each block passes over all its storage. */
export function blockElements({ dtype, shape, data }: Tensor): number {
  const scattered = data.layout === 'dense' && !isContiguous(shape, data.strides);
  return Math.max(1, Math.floor(((scattered ? 16 : 1) * BLOCK_BYTES) / Math.max(1, dtype.size)));
}
