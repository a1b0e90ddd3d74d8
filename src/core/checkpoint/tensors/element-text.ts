import { latin1 } from '../../pickle/text';
import { viewOf } from '../bytes/sources';
import { complexText, floatText, quoted, quotedBytes } from '../values/python-text';
import type { Dtype } from './dtypes';
import { numbersOf } from './elements';

const MILLISECONDS: Record<string, number> = {
  D: 86_400_000,
  h: 3_600_000,
  m: 60_000,
  s: 1000,
  ms: 1,
  us: 1e-3,
  ns: 1e-6,
};
const LONGEST_ELEMENT = 1024;

/** One little-endian element, spelled as Python would. */
export function elementText(dtype: Dtype, element: Uint8Array): string {
  const bytes = element.subarray(0, LONGEST_ELEMENT);
  const view = viewOf(bytes);
  switch (dtype.kind) {
    case 'bool':
      return bytes[0] ? 'True' : 'False';
    case 'int':
    case 'uint':
      if (dtype.size < 8) return String(numbersOf(dtype, bytes)[0]);
      return String(dtype.kind === 'int' ? view.getBigInt64(0, true) : view.getBigUint64(0, true));
    case 'float':
      return floatText(shortest(numbersOf(dtype, bytes)[0]!, dtype.size));
    case 'complex': {
      const [real, imaginary] = numbersOf(dtype, bytes);
      return complexText(shortest(real!, dtype.size / 2), shortest(imaginary!, dtype.size / 2));
    }
    case 'time':
      return timeText(dtype.name, view.getBigInt64(0, true));
    case 'text': {
      const points = Array.from({ length: bytes.length / 4 }, (_, i) =>
        Math.min(view.getUint32(i * 4, true), 0x10ffff),
      );
      return quoted(String.fromCodePoint(...points.slice(0, points.findLastIndex(Boolean) + 1)));
    }
    default:
      return quotedBytes(
        latin1(bytes, 0, dtype.kind === 'bytes' ? bytes.findLastIndex(Boolean) + 1 : bytes.length),
      );
  }
}

/** 0.1 as float32 is 0.10000000149011612, of which a person wants only the digits that tell it apart. */
function shortest(value: number, size: number): number {
  for (let digits = 1; size <= 4 && digits < 9 && value !== 0; digits++) {
    const short = Number(value.toPrecision(digits));
    if (Math.fround(short) === value) return short;
  }
  return value;
}

function timeText(type: string, ticks: bigint): string {
  if (ticks === -(2n ** 63n)) return 'NaT';
  const unit = /\[(\w+)\]/.exec(type)?.[1] ?? '';
  const date = new Date(Number(ticks) * (MILLISECONDS[unit] ?? NaN));
  if (type.startsWith('timedelta') || Number.isNaN(date.getTime())) return `${ticks} ${unit}`.trim();
  return date.toISOString().replace(unit === 'D' ? /T.*/ : /(\.000)?Z/, '');
}
