import { DamageError, type Damage } from '../../damage';
import { unsignedAt } from '../../pickle/opcodes';
import { utf8 } from '../../pickle/text';
import { readExactly, Slice } from '../bytes/sources';
import { within, type Contents, type Input } from '../contents';
import { isRecord, jsonValue, parseJson } from '../values/json';
import { DTYPES, type Dtype } from '../tensors/dtypes';
import { MISSING_DATA, packedData, product, type Tensor } from '../tensors/tensor';
import { dictValue, tensorValue, type Value } from '../values/value';

// The library's own limit.
const LONGEST_HEADER = 100_000_000;
const BY_CODE = new Map(DTYPES.map((dtype) => [dtype.safetensors, dtype]));

export async function readSafetensors(input: Input): Promise<Contents> {
  const { source } = input;
  const length = unsignedAt(input.head, 0, 8);
  if (length > LONGEST_HEADER)
    throw new DamageError('limit', 0, 'the safetensors header claims to be above 100 MB');
  const header = parseJson(utf8(await readExactly(source, 8, length, 'the safetensors header')));
  if (!isRecord(header)) throw new DamageError('corrupt', 8, 'the safetensors header is not valid JSON');

  const entries: [string, Value][] = [];
  const tensors: Tensor[] = [];
  let damage: Damage | null = null;
  for (const [name, entry] of Object.entries(header)) {
    if (name === '__metadata__') continue;
    const layout = layoutOf(entry);
    if (!layout) {
      damage ??= { kind: 'corrupt', offset: 8, reason: `the header's entry for ${name} makes no sense` };
      continue;
    }
    const { dtype, shape, start, end } = layout;
    const bytes = new Slice(source, 8 + length + start, end - start);
    const tensor: Tensor = {
      type: 'Tensor',
      dtype,
      shape,
      device: 'cpu',
      data: packedData(dtype, shape, bytes),
    };
    if (bytes.size < end - start) {
      tensor.data = MISSING_DATA;
      damage ??= {
        kind: 'cut',
        offset: source.size,
        reason: `the file ends before the data of ${name} does`,
      };
    } else if (dtype.kind === 'opaque')
      tensor.data = { layout: 'none', why: `its type, ${dtype.name}, is not known` };
    tensors.push(tensor);
    entries.push([name, tensorValue(tensor)]);
  }
  const attributes: [string, Value][] = header.__metadata__
    ? [['__metadata__', jsonValue(header.__metadata__)]]
    : [];
  return {
    format: 'safetensors',
    root: dictValue('dict', entries, attributes),
    tensors,
    streams: [],
    damage: within(input.member, damage),
  };
}

function areSizes(value: unknown): value is number[] {
  return (
    Array.isArray(value) &&
    value.length <= 64 &&
    value.every((size) => Number.isSafeInteger(size) && size >= 0)
  );
}

function layoutOf(entry: unknown): { dtype: Dtype; shape: number[]; start: number; end: number } | undefined {
  if (
    !isRecord(entry) ||
    typeof entry.dtype !== 'string' ||
    !areSizes(entry.shape) ||
    !areSizes(entry.data_offsets)
  )
    return undefined;
  const [start, end] = entry.data_offsets;
  if (start === undefined || end === undefined || end < start) return undefined;
  const known = BY_CODE.get(entry.dtype);
  if (known && product(entry.shape) * known.size !== end - start) return undefined;
  return { dtype: known ?? { name: entry.dtype, size: 1, kind: 'opaque' }, shape: entry.shape, start, end };
}
