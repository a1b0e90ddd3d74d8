import { expect, test } from 'vitest';
import { decompress } from '../../src/core/checkpoint/bytes/codecs';
import { compressionOf } from '../../src/core/checkpoint/bytes/compression';
import { memorySource } from '../../src/core/checkpoint/bytes/sources';
import { StreamedSource } from '../../src/core/checkpoint/bytes/streamed';
import { pythonBytes } from '../support/checkpoints';

// Noise, which is stored plain; words, which match near and far; and a long run. More than one block of each codec.
const SETUP = `import bz2, gzip, lzma, random, zlib
rng = random.Random(1)
words = [rng.randbytes(rng.randrange(1, 30)) for _ in range(3000)]
data = b"".join(rng.choices(words, k=30000)) + rng.randbytes(150000) + bytes(2500000) + b"".join(words)`;

test.each([
  'gzip.compress(data[:999]) + gzip.compress(data[999:])',
  'zlib.compress(data)',
  'bz2.compress(data[:999]) + bz2.compress(data[999:], 1)',
  'lzma.compress(data, preset=1)',
  'lzma.compress(data[:999], check=lzma.CHECK_SHA256) + bytes(4) + lzma.compress(data[999:], preset=0, check=lzma.CHECK_NONE)',
  'lzma.compress(data, filters=[dict(id=lzma.FILTER_LZMA2, dict_size=4096, lc=1, lp=2, pb=0)])',
  'lzma.compress(data, lzma.FORMAT_ALONE, preset=0)',
])('%s unpacks to the data', async (expression) => {
  const [data, packed] = await Promise.all([pythonBytes('data', SETUP), pythonBytes(expression, SETUP)]);
  const chunks = [];
  for await (const chunk of decompress(compressionOf(packed)!, memorySource(packed))) chunks.push(chunk);
  expect(Buffer.concat(chunks).equals(data)).toBe(true);
});

test('a streamed source starts over only for bytes that it has dropped', async () => {
  let starts = 0;
  async function* count() {
    starts++;
    for (let i = 0; i < 100; i += 10) yield Uint8Array.from({ length: 10 }, (_, j) => i + j);
  }
  const source = new StreamedSource(100, count, 30);
  const reads = await Promise.all([source.read(8, 4), source.read(95, 10), source.read(79, 2)]);
  expect([reads.map((bytes) => [...bytes]), starts]).toEqual([
    [
      [8, 9, 10, 11],
      [95, 96, 97, 98, 99],
      [79, 80],
    ],
    1,
  ]);
  expect([[...(await source.read(0, 100))], starts]).toEqual([[...Array(100).keys()], 2]);
});
