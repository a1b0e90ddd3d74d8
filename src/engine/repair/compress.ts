import { pipeline, type Transform } from 'node:stream';
import { crc32, createDeflate, createGzip } from 'node:zlib';
import type { Compression } from '../../core/checkpoint/bytes/compression';
import { chunksOf } from '../../core/checkpoint/bytes/sources';
import { literalLzma, storedXz, storedZstd } from '../../core/checkpoint/repair/containers';
import type { ByteSource } from '../../core/disk';
import { UserError } from '../../core/errors';

type Packer = (content: ByteSource) => AsyncIterable<Uint8Array>;

/** joblib's default. Higher levels take several times as long, and gain almost nothing on weights. */
const ZLIB = { level: 3, chunkSize: 1024 * 1024 };
const LZ4_FRAME = 4 * 1024 * 1024;

/** Formats whose copy keeps the format, but is barely smaller than its content. */
export const BARELY_PACKED: ReadonlySet<Compression> = new Set(['xz', 'lzma', 'zstd']);

// An error in either stream is thrown by reading the last.
const through = (content: ByteSource, packer: Transform) => pipeline(chunksOf(content), packer, () => {});

// Python reads bz2 streams and lz4 frames that lie end to end as one file.
const PACKERS: Record<Compression, Packer> = {
  gzip: (content) => through(content, createGzip(ZLIB)),
  zlib: (content) => through(content, createDeflate(ZLIB)),
  xz: (content) => storedXz(content, crc32),
  lzma: literalLzma,
  zstd: storedZstd,
  async *bz2(content) {
    const { BZ2_BLOCK, bzip2Packer } = await import('./bzip2');
    const pack = await bzip2Packer();
    for await (const chunk of chunksOf(content, BZ2_BLOCK)) yield pack(chunk);
  },
  async *lz4(content) {
    const { default: lz4 } = await import('lz4js');
    for await (const chunk of chunksOf(content, LZ4_FRAME)) yield lz4.compress(chunk);
  },
  'joblib-zlib'() {
    throw new UserError(
      'joblib before 0.10 wrote this file; load it with an old joblib, and dump it with a newer one.',
    );
  },
};

export function compressed(compression: Compression, content: ByteSource): AsyncIterable<Uint8Array> {
  return PACKERS[compression](content);
}
