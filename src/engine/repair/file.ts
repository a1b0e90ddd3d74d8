import { dirname } from 'node:path';
import { readReusing } from '../../core/checkpoint/bytes/sources';
import type { Contents } from '../../core/checkpoint/contents';
import { Reading } from '../../core/checkpoint/read';
import type { RepairTask } from '../../core/checkpoint/repair/archive';
import type { Plan } from '../../core/checkpoint/repair/plan';
import type { Repair, Tally } from '../../core/checkpoint/repair/request';
import { faultOfCopy } from '../../core/checkpoint/repair/verify';
import type { ByteSource } from '../../core/disk';
import { UserError } from '../../core/errors';
import { localDisk } from '../local-disk';
import { writeChunks } from '../safe-write';
import { writeSource } from '../write-source';

/** What the files of one repair share. */
export interface Work {
  repair: Repair;
  tally: Tally;
  notes: Set<string>;
  task: RepairTask;
}

/** Reads a file for `use`, and closes it after. */
export async function withContents<T>(
  path: string,
  { signal, pause }: RepairTask,
  use: (contents: Contents, file: ByteSource) => Promise<T>,
): Promise<T> {
  const reading = new Reading(localDisk, { signal, pause });
  try {
    const file = await reading.open(path);
    return await use(await reading.read(file, dirname(path)), file);
  } finally {
    await reading.close();
  }
}

export function refuseDamaged(path: string, { damage, foreign }: Contents): void {
  if (!damage) return;
  const fault = foreign ? `is ${foreign.what}` : `is damaged (${damage.reason})`;
  throw new UserError(`${path} ${fault}, which no repair mends; \`picklemend inspect\` says what to do.`);
}

/** Writes the planned copy, then decodes it and compares it with the original. Gives its size. */
export async function writeVerified(
  target: string,
  old: Contents,
  plan: Plan & { content: ByteSource },
  work: Work,
): Promise<number> {
  const { task } = work;
  let bytes: number;
  if (old.compression) {
    const { BARELY_PACKED, compressed } = await import('./compress');
    if (BARELY_PACKED.has(old.compression)) {
      work.notes.add(
        `The copy is valid ${old.compression} but barely compressed; compress it again if its size matters.`,
      );
    }
    bytes = await writeChunks(target, compressed(old.compression, followed(plan.content, task)));
  } else bytes = await copy(plan.content, target, task);

  const fault = await withContents(target, task, (made) => faultOfCopy(old, made, plan, work.repair));
  if (fault) throw new UserError(`The copy failed its check, so nothing was written: ${fault}.`);
  return bytes;
}

export function copy(content: ByteSource, target: string, task: RepairTask): Promise<number> {
  return writeSource(target, followed(content, task));
}

function followed(content: ByteSource, task: RepairTask): ByteSource {
  const reach = (offset: number) => {
    task.signal?.throwIfAborted();
    task.onProgress?.(offset, content.size);
    return offset;
  };
  return {
    size: content.size,
    read: async (offset, length) => content.read(reach(offset), length),
    readInto: async (offset, buffer) => readReusing(content, reach(offset), buffer),
    close: async () => {},
  };
}
