import { realpath } from 'node:fs/promises';
import { dirname, isAbsolute, relative, resolve, sep } from 'node:path';
import { crc32 } from 'node:zlib';
import { Folder } from '../../core/checkpoint/folders/folder';
import { isUnpackedTorch, readUnpackedTorch } from '../../core/checkpoint/folders/unpacked-torch';
import { Reading } from '../../core/checkpoint/read';
import type { ArchiveMember } from '../../core/checkpoint/repair/archive';
import { Planner } from '../../core/checkpoint/repair/plan';
import {
  changesValues,
  checkedRepair,
  Tally,
  type Change,
  type Repair,
} from '../../core/checkpoint/repair/request';
import { UsageError, UserError } from '../../core/errors';
import type { Task } from '../../core/task';
import { localDisk } from '../local-disk';
import { writeSafely } from '../safe-write';
import { copy, refuseDamaged, withContents, writeVerified, type Work } from './file';
import { listAll, repairFolder } from './folder';

export interface RepairResult {
  output: string;
  bytes: number;
  changes: Change[];
  notes: string[];
}

const NO_CHANGE = 'Name a change: --to-cpu, --rename, --strip-prefix or --special-tokens.';

/** Writes a mended copy of a file or folder. It is decoded and compared before it gets its name. */
export async function writeRepair(
  input: string,
  output: string,
  repair: Repair,
  { force = false, ...task }: Task & { force?: boolean } = {},
): Promise<RepairResult> {
  const work: Work = {
    repair: checkedRepair(repair),
    tally: new Tally(),
    notes: new Set(),
    task: { ...task, crc32 },
  };
  const entry = await localDisk.stat(input);
  if (!entry) throw new UsageError(`There is nothing at ${input}; check the path.`);
  let write = repairFile;
  if (entry.kind === 'folder') {
    await refuseInside(input, output);
    write = isUnpackedTorch(await localDisk.list(input)) ? zipFolder : repairFolder;
  }
  if (repair.specialTokens && write !== repairFolder) {
    throw new UsageError(
      'Special tokens are mended in a folder; give the one that holds tokenizer_config.json.',
    );
  }
  if (write === repairFolder && !repair.specialTokens && !changesValues(repair))
    throw new UsageError(NO_CHANGE);

  const destination = { output, inputs: [input], force: force && write !== repairFolder };
  const bytes = await writeSafely(destination, async (temporary) => {
    const written = await write(input, temporary, work);
    refuseUnmatched(work);
    task.signal?.throwIfAborted();
    return written;
  });
  const { changes } = work.tally;
  const made = (kind: Change['kind']) => changes.some((change) => change.kind === kind);
  if (repair.toCpu && !made('device')) work.notes.add('Nothing was on another device.');
  if (repair.specialTokens && !made('token'))
    work.notes.add('Every special token was in the vocabulary already.');
  return { output, bytes, changes, notes: [...work.notes] };
}

function repairFile(input: string, target: string, work: Work): Promise<number> {
  return withContents(input, work.task, async (contents, file) => {
    refuseDamaged(input, contents);
    if (!changesValues(work.repair) && !contents.misplaced) throw new UsageError(NO_CHANGE);
    const { content, edits } = await new Planner(contents, work.repair, work.tally, work.task).ofFile(file);
    refuseUnmatched(work);
    return content
      ? writeVerified(target, contents, { content, edits }, work)
      : copy(file, target, work.task);
  });
}

async function zipFolder(input: string, target: string, work: Work): Promise<number> {
  const reading = new Reading(localDisk, work.task);
  try {
    const folder = new Folder(reading, input, '');
    const contents = await readUnpackedTorch(folder, await folder.list());
    refuseDamaged(input, contents);
    const members: ArchiveMember[] = [];
    for (const { name, kind, size } of await listAll(input)) {
      if (kind === 'folder') continue;
      // Opened for each read, since a model may have more storages than a process may have open files.
      const read = async (offset: number, length: number) => {
        const file = await localDisk.open(resolve(input, name));
        return file.read(offset, length).finally(() => file.close());
      };
      members.push({ name, content: { size, read, close: async () => {} }, crc: undefined });
    }
    const { content, edits } = await new Planner(contents, work.repair, work.tally, work.task).ofUnpacked(
      members,
    );
    return await writeVerified(target, contents, { content, edits }, work);
  } finally {
    await reading.close();
  }
}

/** A name or prefix that matches nothing is most likely mistyped, and the copy would fail just as the original does. */
function refuseUnmatched({ repair, tally }: Work): void {
  const unmatched = repair.renames?.find(({ from }) => !tally.matched.has(from));
  if (unmatched) {
    throw new UserError(
      `Nothing is named ${unmatched.from}, so nothing was written; \`picklemend scan --all\` lists the names.`,
    );
  }
  if (repair.stripPrefix && !tally.changes.some(({ kind }) => kind === 'prefix')) {
    throw new UserError(`No key of a tensor starts with "${repair.stripPrefix}", so nothing was written.`);
  }
}

async function refuseInside(folder: string, output: string): Promise<void> {
  const parent = dirname(resolve(output));
  const way = relative(await realpath(folder), await realpath(parent).catch(() => parent));
  if (way.split(sep)[0] !== '..' && !isAbsolute(way)) {
    throw new UsageError(`${output} lies inside ${folder}; name a path outside it.`);
  }
}
