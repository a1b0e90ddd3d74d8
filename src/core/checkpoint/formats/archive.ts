import type { ByteSource } from '../../disk';
import { combined, type Contents, type Input } from '../contents';
import { formatBytes } from '../summary';
import { dictValue, leafValue, type Value } from '../values/value';

export interface Member {
  name: string;
  source: ByteSource;
}

export function memberPath(input: Input, name: string): string {
  return input.member === undefined ? name : `${input.member}/${name}`;
}

/** Every member that is a checkpoint is read; the others are listed. */
export async function readArchiveMembers(
  input: Input,
  members: Member[],
  archive: string,
): Promise<Contents> {
  const parts: Contents[] = [];
  const entries: [string, Value][] = [];
  const isNpz = members.length > 0 && members.every(({ name }) => name.endsWith('.npy'));
  for (const { name, source } of members) {
    const part = await input.readInner(source, memberPath(input, name));
    const listed = part.foreign && !/\.(npy|pkl|pickle|pt|pth|joblib|safetensors)$/i.test(name);
    if (!listed) parts.push(part);
    entries.push([
      isNpz ? name.slice(0, -4) : name,
      listed ? leafValue('bytes', 'file', formatBytes(source.size)) : part.root,
    ]);
  }
  const format = isNpz ? 'npz' : archive;
  return { format, root: dictValue(isNpz ? 'NpzFile' : archive, entries), ...combined(parts) };
}
