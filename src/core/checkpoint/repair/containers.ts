// Valid xz, lzma and zstd files that do little or no packing: no library for Node 20 streams these without native code.
import type { ByteSource } from '../../disk';
import { latin1Bytes } from '../../pickle/text';
import { littleEndian } from '../../spliced';
import { chunksOf, concat } from '../bytes/sources';
import type { RepairTask } from './archive';

const ZSTD_BLOCK = 128 * 1024;

export async function* storedZstd(content: ByteSource): AsyncGenerator<Uint8Array> {
  // The frame states its size in 8 bytes, and a window of one block.
  yield concat([latin1Bytes('\x28\xb5\x2f\xfd\xc0\x38'), littleEndian([8, content.size])]);
  let left = content.size;
  for await (const block of chunksOf(content, ZSTD_BLOCK)) {
    left -= block.length;
    yield concat([littleEndian([3, block.length * 8 + Number(left === 0)]), block]);
  }
}

const XZ_CHUNK = 64 * 1024;
const XZ_CRC32 = Uint8Array.of(0, 1);
// Its own length, one filter, LZMA2, one byte of properties, a dictionary of 64 KiB, and padding.
const XZ_BLOCK_HEADER = Uint8Array.of(2, 0, 0x21, 1, 8, 0, 0, 0);

export async function* storedXz(content: ByteSource, crc32: RepairTask['crc32']): AsyncGenerator<Uint8Array> {
  const crcOf = (bytes: Uint8Array) => littleEndian([4, crc32(bytes, 0)]);
  yield concat([
    latin1Bytes('\xfd7zXZ\0'),
    XZ_CRC32,
    crcOf(XZ_CRC32),
    XZ_BLOCK_HEADER,
    crcOf(XZ_BLOCK_HEADER),
  ]);
  let crc = 0;
  let packed = 0;
  for await (const chunk of chunksOf(content, XZ_CHUNK)) {
    crc = crc32(chunk, crc);
    // The first chunk resets the dictionary.
    yield concat([
      Uint8Array.of(packed === 0 ? 1 : 2, (chunk.length - 1) >> 8, (chunk.length - 1) & 0xff),
      chunk,
    ]);
    packed += 3 + chunk.length;
  }
  const blockSize = XZ_BLOCK_HEADER.length + 4 + packed + 1;
  yield concat([new Uint8Array(1 + (-blockSize & 3)), littleEndian([4, crc])]);

  const records = [0, 1, ...varint(blockSize + 4), ...varint(content.size)];
  const index = concat([Uint8Array.from(records), new Uint8Array(-records.length & 3)]);
  const footer = concat([littleEndian([4, index.length / 4]), XZ_CRC32]);
  yield concat([index, crcOf(index), crcOf(footer), footer, latin1Bytes('YZ')]);
}

function varint(value: number): number[] {
  return value < 0x80 ? [value] : [0x80 | (value % 0x80), ...varint(Math.floor(value / 0x80))];
}

const EVEN_ODDS = 1024;
const LITERAL_TABLE = 0x300;

/** The old format has no stored form, so each byte is coded as a literal. */
export async function* literalLzma(content: ByteSource): AsyncGenerator<Uint8Array> {
  // 0x5d: three bits of the byte before, and two of the position, choose the odds.
  yield littleEndian([1, 0x5d], [4, 0x10000], [8, content.size]);
  const coder = new RangeCoder();
  const isMatch = new Uint16Array(4).fill(EVEN_ODDS);
  const literals = new Uint16Array(8 * LITERAL_TABLE).fill(EVEN_ODDS);
  let previous = 0;
  let phase = 0;
  for await (const chunk of chunksOf(content)) {
    for (const byte of chunk) {
      coder.encode(isMatch, phase, 0);
      for (let shift = 7; shift >= 0; shift--) {
        coder.encode(
          literals,
          (previous >> 5) * LITERAL_TABLE + ((0x100 | byte) >> (shift + 1)),
          (byte >> shift) & 1,
        );
      }
      previous = byte;
      phase = (phase + 1) & 3;
    }
    yield coder.take();
  }
  for (let count = 0; count < 5; count++) coder.shift();
  yield coder.take();
}

class RangeCoder {
  private low = 0;
  private range = 0xffffffff;
  /** A byte, and the 0xff bytes after it, that a carry may yet change. */
  private held = 0;
  private heldCount = 1;
  private readonly output: number[] = [];

  encode(odds: Uint16Array, at: number, bit: number): void {
    const zero = odds[at]!;
    const bound = (this.range >>> 11) * zero;
    this.low += bit * bound;
    this.range = bit ? this.range - bound : bound;
    odds[at] = bit ? zero - (zero >> 5) : zero + ((2 * EVEN_ODDS - zero) >> 5);
    for (; this.range < 2 ** 24; this.range *= 256) this.shift();
  }

  shift(): void {
    const carry = Number(this.low >= 2 ** 32);
    if (carry || this.low < 0xff000000) {
      for (; this.heldCount > 0; this.heldCount--, this.held = 0xff)
        this.output.push((this.held + carry) & 0xff);
      this.held = this.low >>> 24;
    }
    this.heldCount++;
    this.low = (this.low % 2 ** 24) * 256;
  }

  take(): Uint8Array {
    return Uint8Array.from(this.output.splice(0));
  }
}
