import { latin1 } from '../../pickle/text';
import { compressionOf, inflate } from '../bytes/compression';
import { hasMagic } from '../bytes/sources';
import { within, type Reader } from '../contents';
import { foreignContents, recognisedForeign } from './foreign';

interface Format {
  /** What the file is called if its reader finds nothing in it. */
  name: string;
  matches(head: Uint8Array): boolean;
  /** On demand, so that a command loads only the code that its file needs. */
  load(): Promise<Reader>;
}

// 0x1950a86a20f9469cfc6c as the first pickle, in binary or in decimal.
// oxlint-disable no-control-regex
const TORCH_MAGIC =
  /^((\x80[\x02-\x05](\x95[^]{8})?)?\x8a\nl\xfc\x9cF\xf9 j\xa8P\x19|L119547037146038801333356L\n)\./;

function isTar(head: Uint8Array): boolean {
  if (!hasMagic(head, 'ustar', 257)) return false;
  // The checksum counts its own field as spaces.
  const sum = head.subarray(0, 512).reduce((all, byte, at) => all + (at >= 148 && at < 156 ? 0x20 : byte), 0);
  return sum === parseInt(latin1(head, 148, 156), 8);
}

const readCompressed: Reader = async (input) => {
  const compression = compressionOf(input.head)!;
  const { source, damage } = await inflate(compression, input.source, input.task);
  const inner = await input.readInner(source, input.member);
  const explained = damage && source.size === 0 ? { format: compression, foreign: undefined } : {};
  return { ...inner, ...explained, compression, damage: within(input.member, damage) ?? inner.damage };
};

/** The first that matches reads the file. A new format is one module and one entry. */
const FORMATS: Format[] = [
  {
    // First, since its length can spell any short magic.
    name: 'safetensors',
    matches: (head) => hasMagic(head, '\0\0\0\0{', 4) && /^\{\s*("|\}|$)/.test(latin1(head.subarray(8, 64))),
    load: async () => (await import('./safetensors')).readSafetensors,
  },
  {
    name: 'zip',
    matches: (head) => hasMagic(head, 'PK\x03\x04') || hasMagic(head, 'PK\x05\x06'),
    load: async () => (await import('./zip')).readZip,
  },
  {
    name: 'torch legacy',
    matches: (head) => TORCH_MAGIC.test(latin1(head.subarray(0, 32))),
    load: async () => (await import('./torch-legacy')).readTorchLegacy,
  },
  {
    name: 'npy',
    matches: (head) => hasMagic(head, '\x93NUMPY'),
    load: async () => (await import('./npy')).readNpy,
  },
  { name: 'tar', matches: isTar, load: async () => (await import('./tar')).readTar },
  {
    name: 'compressed',
    matches: (head) => compressionOf(head) !== undefined,
    load: async () => readCompressed,
  },
  {
    name: 'unknown',
    matches: (head) => recognisedForeign(head) !== undefined,
    load: async () => async (input) => foreignContents(input),
  },
];

// Last, as protocols 0 and 1 have no magic.
const PICKLE: Format = {
  name: 'pickle',
  matches: () => true,
  load: async () => (await import('./pickle')).readPickles,
};

const loaded = new Map<Format, Promise<Reader>>();

export function formatOf(head: Uint8Array): { name: string; reader: Promise<Reader> } {
  const format = FORMATS.find(({ matches }) => matches(head)) ?? PICKLE;
  if (!loaded.has(format)) loaded.set(format, format.load());
  return { name: format.name, reader: loaded.get(format)! };
}
