// oxlint-disable-next-line typescript/triple-slash-reference
/// <reference path="./untyped-codecs.d.ts" />
import { DamageError } from '../../damage';
import type { ByteSource } from '../../disk';
import { UserError } from '../../errors';
import { unsignedAt } from '../../pickle/opcodes';
import type { Compression } from './compression';
import { Cursor } from './cursor';
import { concat, hasMagic } from './sources';

type Codec = (input: Cursor) => AsyncIterable<Uint8Array>;

interface Pushed {
  push(chunk: Uint8Array, final: boolean): void;
}

/** `step` bounds what one push can unpack to. */
async function* pushing(input: Cursor, step: number, start: (onData: (chunk: Uint8Array) => void) => Pushed) {
  const ready: Uint8Array[] = [];
  const decoder = start((chunk) => ready.push(chunk));
  do {
    const chunk = await input.take(Math.min(step, input.left));
    try {
      decoder.push(chunk, false);
      if (input.left === 0) finish(decoder, input);
    } finally {
      yield* ready.splice(0).filter((part) => part.length > 0);
    }
  } while (input.left > 0);
}

/** Apart from the last push, so that all that a cut file holds comes out first, and any error here means a cut. */
function finish(decoder: Pushed, input: Cursor): void {
  try {
    decoder.push(new Uint8Array(0), true);
  } catch {
    throw input.cut();
  }
}

function flate(kind: 'Inflate' | 'Gunzip' | 'Unzlib'): Codec {
  return async function* (input) {
    const fflate = await import('fflate');
    yield* pushing(input, 64 * 1024, (onData) => new fflate[kind](onData));
  };
}

async function* joblibZlib(input: Cursor): AsyncGenerator<Uint8Array> {
  // The length is padded with spaces, to a width that differs between Python 2 and 3.
  await input.take(21);
  await input.fill(1);
  if (input.bytes[input.at] === 0x20) input.at++;
  yield* flate('Unzlib')(input);
}

async function* zstd(input: Cursor): AsyncGenerator<Uint8Array> {
  const { Decompress } = await import('fzstd');
  yield* pushing(input, 4096, (onData) => new Decompress(onData));
}

async function* bz2(input: Cursor): AsyncGenerator<Uint8Array> {
  const { default: bzip2 } = await import('unbzip2-stream/lib/bzip2.js');
  let held = 0;
  let heldCount = 0;
  const bits = (count: number | null): number => {
    if (count === null) return (heldCount = 0);
    if (count > 24) return (bits(count - 16) << 16) | bits(16);
    for (; heldCount < count; heldCount += 8) held = (held << 8) | input.byte();
    heldCount -= count;
    return (held >>> heldCount) & ((1 << count) - 1);
  };
  let output = new Uint8Array(1 << 20);
  let filled = 0;
  const put = (byte: number) => {
    if (filled === output.length) output = concat([output, output]) as typeof output;
    output[filled++] = byte;
  };
  do {
    await input.fill(4);
    const work = new Int32Array(bzip2.header(bits) * 100_000);
    for (let crc: number | null = 0; crc !== null; filled = 0) {
      await input.fill(work.length * 3);
      crc = bzip2.decompress(bits, put, work, work.length, crc);
      if (filled > 0) yield output.slice(0, filled);
    }
  } while (input.left > 0);
}

const LZ4_REACH = 64 * 1024;

async function* lz4(input: Cursor): AsyncGenerator<Uint8Array> {
  const { default: blocks } = await import('lz4js');
  do {
    const header = await input.take(6);
    if (!hasMagic(header, '\x04\x22\x4d\x18')) throw new Error('no frame header');
    const flags = header[4]!;
    const window = new Uint8Array(LZ4_REACH + (1 << (8 + 2 * ((header[5]! >> 4) & 7))));
    await input.take((flags & 8) + (flags & 1) * 4 + 1);
    for (let word; (word = unsignedAt(await input.take(4), 0, 4)) !== 0;) {
      const size = word % 2 ** 31;
      if (LZ4_REACH + size > window.length) throw new Error('a block is too long');
      const block = await input.take(size);
      if (word > size) window.set(block, LZ4_REACH);
      const end = word > size ? LZ4_REACH + size : blocks.decompressBlock(block, window, 0, size, LZ4_REACH);
      if (!(end <= window.length)) throw new Error('a block is too long');
      yield window.slice(LZ4_REACH, end);
      window.copyWithin(0, end - LZ4_REACH, end);
      await input.take(flags & 16 ? 4 : 0);
    }
    await input.take(flags & 4);
  } while (input.left > 0);
}

const CODECS: Record<Compression | 'deflate', Codec> = {
  deflate: flate('Inflate'),
  gzip: flate('Gunzip'),
  zlib: flate('Unzlib'),
  'joblib-zlib': joblibZlib,
  zstd,
  bz2,
  lz4,
  async *xz(input) {
    yield* (await import('./xz')).unxz(input);
  },
  async *lzma(input) {
    yield* (await import('./xz')).unlzma(input);
  },
};

/** Throws a DamageError, after all that came before the damage. */
export async function* decompress(
  codec: Compression | 'deflate',
  packed: ByteSource,
): AsyncGenerator<Uint8Array> {
  const input = new Cursor(packed);
  try {
    yield* CODECS[codec](input);
  } catch (error) {
    if (error instanceof DamageError || error instanceof UserError) throw error;
    throw new DamageError('corrupt', input.position, `the ${codec} data is broken`);
  }
}
