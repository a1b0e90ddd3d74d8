import type { Dtype } from './dtypes';

interface SmallFloat {
  exponentBits: number;
  fractionBits: number;
  bias: number;
  /** `ieee`: the top exponent is Inf or NaN. `fn`: only all ones is NaN. `fnuz`: only the sign bit alone is NaN. */
  specials: 'ieee' | 'fn' | 'fnuz';
}

const SMALL_FLOATS: Record<string, SmallFloat> = {
  float16: { exponentBits: 5, fractionBits: 10, bias: 15, specials: 'ieee' },
  bfloat16: { exponentBits: 8, fractionBits: 7, bias: 127, specials: 'ieee' },
  float8_e5m2: { exponentBits: 5, fractionBits: 2, bias: 15, specials: 'ieee' },
  float8_e4m3fn: { exponentBits: 4, fractionBits: 3, bias: 7, specials: 'fn' },
  float8_e5m2fnuz: { exponentBits: 5, fractionBits: 2, bias: 16, specials: 'fnuz' },
  float8_e4m3fnuz: { exponentBits: 4, fractionBits: 3, bias: 8, specials: 'fnuz' },
};

function smallFloat(bits: number, { exponentBits, fractionBits, bias, specials }: SmallFloat): number {
  const signBit = 1 << (exponentBits + fractionBits);
  const sign = bits & signBit ? -1 : 1;
  const exponent = (bits & (signBit - 1)) >> fractionBits;
  const fraction = bits & ((1 << fractionBits) - 1);
  if (specials === 'ieee' && exponent === (1 << exponentBits) - 1)
    return fraction === 0 ? sign * Infinity : NaN;
  if (specials === 'fn' ? (bits | signBit) === 2 * signBit - 1 : specials === 'fnuz' && bits === signBit)
    return NaN;
  const significand = exponent === 0 ? fraction * 2 : fraction + (1 << fractionBits);
  return sign * significand * 2 ** (exponent - bias - fractionBits);
}

/** Whether each element is one number. */
export function isNumeric(dtype: Dtype): boolean {
  return dtype.kind === 'float' || dtype.kind === 'int' || dtype.kind === 'uint' || dtype.kind === 'bool';
}

const tables = new Map<string, Float64Array>();

/** The value of each bit pattern of a numeric type of one or two bytes. */
export function valueTable(dtype: Dtype): Float64Array {
  let table = tables.get(dtype.name);
  if (table) return table;
  tables.set(dtype.name, (table = new Float64Array(256 ** dtype.size)));
  const float = SMALL_FLOATS[dtype.name];
  for (let bits = 0; bits < table.length; bits++) {
    if (float) table[bits] = smallFloat(bits, float);
    else if (dtype.name === 'float8_e8m0fnu') table[bits] = bits === 255 ? NaN : 2 ** (bits - 127);
    else if (dtype.kind === 'bool') table[bits] = Math.min(bits, 1);
    else table[bits] = dtype.kind === 'int' && bits >= table.length / 2 ? bits - table.length : bits;
  }
  return table;
}

export type Numbers = Float64Array | Float32Array | Int32Array | Uint32Array;

/** `bytes` itself where a typed array of `size`-byte items can lie over it, else a copy. */
export function aligned(bytes: Uint8Array, size: number): Uint8Array {
  return bytes.byteOffset % size === 0 ? bytes : new Uint8Array(bytes);
}

/** Packed little-endian elements as numbers. A complex element gives two; 64-bit integers are rounded. */
export function numbersOf(dtype: Dtype, packed: Uint8Array): Numbers {
  const size = dtype.kind === 'complex' ? dtype.size / 2 : dtype.size;
  const { buffer, byteOffset, length } = aligned(packed, size);
  const count = length / size;
  const isFloat = dtype.kind === 'float' || dtype.kind === 'complex';
  if (isFloat && size >= 4)
    return new (size === 4 ? Float32Array : Float64Array)(buffer as ArrayBuffer, byteOffset, count);
  const Words = dtype.kind === 'uint' ? Uint32Array : Int32Array;
  if (size === 4) return new Words(buffer as ArrayBuffer, byteOffset, count);
  const numbers = new Float64Array(count);
  if (size === 8) {
    const words = new Words(buffer as ArrayBuffer, byteOffset, count * 2);
    for (let i = 0; i < count; i++) numbers[i] = words[2 * i + 1]! * 2 ** 32 + (words[2 * i]! >>> 0);
    return numbers;
  }
  const table = valueTable(dtype.kind === 'complex' ? { name: 'float16', size, kind: 'float' } : dtype);
  const patterns = size === 1 ? packed : new Uint16Array(buffer, byteOffset, count);
  for (let i = 0; i < count; i++) numbers[i] = table[patterns[i]!]!;
  return numbers;
}

/** A copy with the byte order of each number or character reversed. */
export function byteSwapped(dtype: Dtype, packed: Uint8Array): Uint8Array {
  const unit =
    dtype.kind === 'complex'
      ? dtype.size / 2
      : dtype.kind === 'text'
        ? 4
        : dtype.kind === 'bytes'
          ? 1
          : dtype.size;
  const swapped = new Uint8Array(packed.length);
  for (let at = 0; at < packed.length; at += unit) {
    for (let i = 0; i < unit; i++) swapped[at + i] = packed[at + unit - 1 - i]!;
  }
  return swapped;
}
