import type { ByteSource } from '../../disk';
import { latin1 } from '../../pickle/text';
import type { Task } from '../../task';
import { chunksOf } from '../bytes/sources';
import { torchZip } from './zip-writer';

export interface ArchiveMember {
  name: string;
  content: ByteSource;
  /** Undefined where the content is new. */
  crc: number | undefined;
}

export interface RepairTask extends Task {
  /** As in zlib. The platform's own is many times faster than one in JavaScript. */
  crc32(bytes: Uint8Array, previous: number): number;
}

const DEFAULT_ALIGNMENT = 64;

export async function zipped(members: readonly ArchiveMember[], task: RepairTask): Promise<ByteSource> {
  const entries = [];
  for (const member of inTorchOrder(members)
    ? members
    : members.filter(({ name }) => !name.endsWith('/.format_version'))) {
    let crc = member.crc ?? 0;
    for await (const chunk of member.crc === undefined ? chunksOf(member.content) : []) {
      task.signal?.throwIfAborted();
      crc = task.crc32(chunk, crc);
    }
    entries.push({ ...member, crc });
  }
  const stated = members.find(({ name }) => name.endsWith('/.storage_alignment'));
  const alignment = stated ? Number(latin1(await stated.content.read(0, 8))) : 0;
  return torchZip(
    entries,
    Number.isInteger(alignment) && alignment > 0 && alignment < 0xff00 ? alignment : DEFAULT_ALIGNMENT,
  );
}

/** `.format_version` promises that the storages follow each other by number. If they don't, torch reads wrong values. */
function inTorchOrder(members: readonly ArchiveMember[]): boolean {
  const keys = members.map(({ name }) => /^[^/]+\/data\/([^/]+)$/.exec(name)?.[1]);
  const first = keys.findIndex((key) => key !== undefined);
  return keys.every((key, at) => key === undefined || key === String(at - first));
}

/** A torch archive's members inside one top folder. What lies outside the folder of `data.pkl` is left out. */
export function inOneFolder(members: readonly ArchiveMember[]): ArchiveMember[] {
  const folder = members
    .find(({ name }) => /^([^/]*\/)?data\.pkl$/i.test(name))!
    .name.slice(0, -'data.pkl'.length);
  return members
    .filter(({ name }) => name.startsWith(folder) && !name.startsWith('__MACOSX/'))
    .map((member) => (folder === '' ? { ...member, name: `archive/${member.name}` } : member));
}
