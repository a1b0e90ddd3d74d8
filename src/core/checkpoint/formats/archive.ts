import type { ByteSource } from '../../disk';
import { combined, type Contents, type Input } from '../contents';
import { formatBytes, type Foreign } from '../summary';
import { dictValue, leafValue, type Value } from '../values/value';
import { foreignContents } from './foreign';

export interface Member {
  name: string;
  source: ByteSource;
}

export function memberPath(input: Input, name: string): string {
  return input.member === undefined ? name : `${input.member}/${name}`;
}

/** Whether a file that turned out to be no checkpoint is a fault, or just one of the other files. */
export function isMeantAsCheckpoint(name: string, foreign: Foreign): boolean {
  if (/(^|\/)\._/.test(name) || foreign.kind === 'other-format') return false;
  if (name.endsWith('.bin') && foreign.kind !== 'unknown') return true;
  return /\.(npy|npz|pkl|pickle|pt|pth|joblib|safetensors)$/i.test(name);
}

/** Reads every member that is a checkpoint and lists the others. `whole`: whether the archive has all its members. */
export async function readArchiveMembers(
  input: Input,
  members: Member[],
  archive: string,
  whole: boolean,
): Promise<Contents> {
  const parts: Contents[] = [];
  const entries: [string, Value][] = [];
  const isNpz = archive === 'zip' && members.every(({ name }) => name.endsWith('.npy'));
  for (const { name, source } of members) {
    const part = await input.readInner(source, memberPath(input, name));
    const listed = part.foreign && !isMeantAsCheckpoint(name, part.foreign);
    if (!listed) parts.push(part);
    entries.push([
      isNpz ? name.slice(0, -4) : name,
      listed ? leafValue('bytes', 'file', formatBytes(source.size)) : part.root,
    ]);
  }
  const root = dictValue(isNpz ? 'NpzFile' : archive, entries);
  if (whole && !isNpz && parts.length === 0) {
    return {
      ...foreignContents(input, { kind: 'other-format', what: `a ${archive} archive of other files` }),
      root,
    };
  }
  const format = isNpz && (whole || members.length > 0) ? 'npz' : archive;
  return { format, root, ...combined(parts), code: parts.flatMap((part) => part.code ?? []) };
}
