import { DamageError } from '../../damage';
import { unsignedAt } from '../../pickle/opcodes';
import type { Cursor } from './cursor';
import { LzmaDecoder } from './lzma';
import { hasMagic } from './sources';

const STEP = 64 * 1024;
// One byte of output can cost ten of input, in a stream made for that.
const MOST_INPUT_FOR_STEP = STEP * 12;
const LZMA2_FILTER = 0x21;

/** The `.lzma` container: properties, dictionary size, content size or -1, and one LZMA stream. */
export async function* unlzma(input: Cursor): AsyncGenerator<Uint8Array> {
  const header = await input.take(13);
  const size = unsignedAt(header, 5, 8);
  const decoder = new LzmaDecoder(input, Math.max(4096, unsignedAt(header, 1, 4)));
  decoder.resetState(header[0]);
  await input.fill(5);
  decoder.startRange();
  while (!decoder.ended && decoder.total < size) {
    await input.fill(MOST_INPUT_FOR_STEP);
    yield decoder.decode(Math.min(STEP, size - decoder.total));
  }
}

export async function* unxz(input: Cursor): AsyncGenerator<Uint8Array> {
  do {
    const header = await input.take(12);
    if (!hasMagic(header, '\xfd7zXZ\0')) throw new Error('no stream header');
    const checkType = header[7]! & 15;
    const align = () => input.take(-input.position & 3);
    for (let words; (words = (await input.take(1))[0]!) !== 0;) {
      yield* lzma2(input, dictionarySizeIn(await input.take(words * 4 + 3), input.position));
      await align();
      await input.take(checkType === 0 ? 0 : 4 << Math.floor((checkType - 1) / 3));
    }
    // The index, with two numbers for each block, then its checksum and the footer.
    for (let numbers = 2 * (await varint(input)); numbers > 0; numbers--) await varint(input);
    await align();
    if (!hasMagic(await input.take(16), 'YZ', 14)) throw new Error('no footer');
    for (await input.fill(1); input.left > 0 && input.bytes[input.at] === 0; await input.fill(1)) input.at++;
  } while (input.left > 0);
}

async function varint(input: Cursor): Promise<number> {
  await input.fill(10);
  let value = 0;
  for (let scale = 1, byte = 0x80; byte >= 0x80; scale *= 128)
    value += ((byte = input.byte()) & 0x7f) * scale;
  return value;
}

function dictionarySizeIn(blockHeader: Uint8Array, position: number): number {
  const flags = blockHeader[0]!;
  let at = 1;
  for (const hasSize of [flags & 0x40, flags & 0x80]) if (hasSize) while (blockHeader[at++]! >= 0x80);
  if ((flags & 3) !== 0 || blockHeader[at] !== LZMA2_FILTER) {
    throw new DamageError(
      'limit',
      position,
      'the xz data uses a filter other than LZMA2; unpack it with xz first',
    );
  }
  const bits = blockHeader[at + 2]!;
  return (2 + (bits & 1)) * 2 ** ((bits >> 1) + 11);
}

async function* lzma2(input: Cursor, dictionarySize: number): AsyncGenerator<Uint8Array> {
  const decoder = new LzmaDecoder(input, dictionarySize);
  const size16 = () => input.byte() * 256 + input.byte() + 1;
  for (let ready = false; ;) {
    await input.fill(STEP + 16);
    const control = input.byte();
    if (control === 0) return;
    if (control === 1 || control >= 0xe0) decoder.total = 0;
    if (control <= 2) {
      const plain = await input.take(size16());
      decoder.remember(plain);
      yield plain;
      continue;
    }
    if (control < 0x80 || !(ready ||= control >= 0xc0)) throw new Error('bad chunk');
    const size = (control & 0x1f) * 0x10000 + size16();
    const packedSize = size16();
    if (control >= 0xa0) decoder.resetState(control >= 0xc0 ? input.byte() : undefined);
    const end = input.position + packedSize;
    decoder.startRange();
    const chunk = decoder.decode(size);
    if (chunk.length !== size || input.position !== end) throw new Error('a chunk has the wrong size');
    yield chunk;
  }
}
