import { utf8 } from '../pickle/text';

const SAMPLE_BYTES = 4096;
const UNITS_PER_CALL = 8192;

/** A log's text. PowerShell redirects to UTF-16, and cutting such a file loses its byte order mark. */
export function decodeLog(bytes: Uint8Array): string {
  const order = utf16Order(bytes);
  // Everything that is looked for is ASCII, so a one-byte code page reads well enough as UTF-8.
  return order ? utf16(bytes, order === 'little') : utf8(bytes);
}

function utf16Order(bytes: Uint8Array): 'little' | 'big' | undefined {
  if (bytes[0] === 0xff && bytes[1] === 0xfe) return 'little';
  if (bytes[0] === 0xfe && bytes[1] === 0xff) return 'big';
  const sample = bytes.subarray(0, SAMPLE_BYTES);
  const zeroShare = (parity: number) =>
    sample.filter((byte, at) => byte === 0 && at % 2 === parity).length / (sample.length / 2);
  if (zeroShare(1) > 0.5 && zeroShare(0) < 0.1) return 'little';
  return zeroShare(0) > 0.5 && zeroShare(1) < 0.1 ? 'big' : undefined;
}

function utf16(bytes: Uint8Array, littleEndian: boolean): string {
  const view = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
  const parts: string[] = [];
  for (let at = 0; at + 1 < bytes.length;) {
    const units: number[] = [];
    for (; at + 1 < bytes.length && units.length < UNITS_PER_CALL; at += 2) {
      units.push(view.getUint16(at, littleEndian));
    }
    parts.push(String.fromCharCode(...units));
  }
  return parts.join('');
}
