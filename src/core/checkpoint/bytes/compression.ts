import { DamageError, damageOf, type Damage } from '../../damage';
import type { ByteSource } from '../../disk';
import type { Task } from '../../task';
import { formatBytes } from '../summary';
import { hasMagic } from './sources';
import { StreamedSource } from './streamed';

/** `joblib-zlib` is what joblib wrote before 0.10: "ZF", a length in hex, and zlib. */
export type Compression = 'gzip' | 'zlib' | 'bz2' | 'xz' | 'lzma' | 'lz4' | 'zstd' | 'joblib-zlib';

const MAGIC: [Compression, string][] = [
  ['gzip', '\x1f\x8b'],
  ['bz2', 'BZh'],
  ['xz', '\xfd7zXZ\0'],
  ['lzma', '\x5d\0\0'],
  ['lz4', '\x04\x22\x4d\x18'],
  ['zstd', '\x28\xb5\x2f\xfd'],
  ['joblib-zlib', 'ZF0x'],
];

export function compressionOf(head: Uint8Array): Compression | undefined {
  if (head[0] === 0x78 && [0x01, 0x5e, 0x9c, 0xda].includes(head[1]!)) return 'zlib';
  return MAGIC.find(([, magic]) => hasMagic(head, magic))?.[0];
}

/** Weights barely compress, and the sparsest real tables shrink about a hundredfold. */
export function inflatedLimit(packedSize: number): number {
  return Math.max(2 ** 30, packedSize * 250);
}

export function inflatedTooLarge(packedSize: number): DamageError {
  const reason = `${formatBytes(packedSize)} of compressed data unpack to more than ${formatBytes(inflatedLimit(packedSize))}`;
  return new DamageError('limit', 0, reason);
}

/** The content of a compressed file, or as much of it as there is before the damage. */
export async function inflate(
  compression: Compression,
  packed: ByteSource,
  task: Task,
): Promise<{ source: ByteSource; damage: Damage | null }> {
  const { decompress } = await import('./codecs');
  let measuring = true;
  const watched: ByteSource = {
    size: packed.size,
    read(offset, length) {
      if (measuring) task.onProgress?.(offset, packed.size);
      return packed.read(offset, length);
    },
    close: async () => {},
  };
  const source = new StreamedSource(0, () => decompress(compression, watched));
  try {
    await source.measure((size) => {
      task.signal?.throwIfAborted();
      if (size > inflatedLimit(packed.size)) throw inflatedTooLarge(packed.size);
    });
    return { source, damage: null };
  } catch (error) {
    const damage = damageOf(error);
    if (damage.kind !== 'limit') return { source, damage: { ...damage, offset: source.size } };
    await source.close();
    source.size = 0;
    return { source, damage };
  } finally {
    measuring = false;
  }
}
