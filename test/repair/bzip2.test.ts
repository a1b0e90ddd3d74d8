import { execFileSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { expect, test } from 'vitest';
import { BZ2_BLOCK, bzip2Packer } from '../../src/engine/repair/bzip2';
import { testPython } from '../support/python';

test('Python unpacks full blocks of noise and of zeros, and the process is left as it was', async () => {
  const handlers = process.listenerCount('uncaughtException');
  const pack = await bzip2Packer();
  const noise = createHash('shake128', { outputLength: BZ2_BLOCK }).update('seed').digest();
  const blocks = [noise, Buffer.alloc(BZ2_BLOCK), noise.subarray(0, 7), Buffer.alloc(0)];
  const unpack = 'import bz2, sys; sys.stdout.buffer.write(bz2.decompress(sys.stdin.buffer.read()))';
  const input = Buffer.concat(blocks.map(pack));
  const unpacked = execFileSync(await testPython(), ['-c', unpack], { input, maxBuffer: 4 * BZ2_BLOCK });
  expect(unpacked.equals(Buffer.concat(blocks))).toBe(true);
  expect(process.listenerCount('uncaughtException')).toBe(handlers);
});
