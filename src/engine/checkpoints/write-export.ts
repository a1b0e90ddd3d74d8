import { randomBytes } from 'node:crypto';
import { open, rename, rm, stat } from 'node:fs/promises';
import { exportFormatOf, planExport, type ExportReport } from '../../core/checkpoint/export/export';
import type { Checkpoint } from '../../core/checkpoint/open';
import type { Value } from '../../core/checkpoint/values/value';
import { DamageError } from '../../core/damage';
import { messageOf, UsageError, UserError } from '../../core/errors';
import type { Task } from '../../core/task';

export interface ExportResult extends ExportReport {
  output: string;
  bytes: number;
}

/** Writes beside `output` and renames, so that a failure or a cancel leaves nothing half written. */
export async function writeExport(
  checkpoint: Checkpoint,
  value: Value,
  output: string,
  options: { force?: boolean },
  task: Task = {},
): Promise<ExportResult> {
  const format = exportFormatOf(output);
  await refuseToOverwrite(checkpoint, output, options.force ?? false);
  const { chunks, ...report } = await planExport(value, format, task);
  const temporary = `${output}.${randomBytes(4).toString('hex')}.partial`;
  let bytes = 0;
  try {
    const file = await open(temporary, 'wx');
    try {
      for await (const chunk of chunks) {
        await file.writeFile(chunk);
        bytes += chunk.length;
      }
      await file.sync();
    } finally {
      await file.close();
    }
    await rename(temporary, output);
  } catch (error) {
    await rm(temporary, { force: true }).catch(() => {});
    throw explained(error, output);
  }
  return { ...report, output, bytes };
}

async function refuseToOverwrite(checkpoint: Checkpoint, output: string, force: boolean): Promise<void> {
  const existing = await stat(output, { bigint: true }).catch(() => undefined);
  if (!existing) return;
  for (const path of checkpoint.files()) {
    const input = await stat(path, { bigint: true }).catch(() => undefined);
    if (input?.ino === existing.ino && input.dev === existing.dev)
      throw new UsageError(`${output} is the input; name another file to write.`);
  }
  if (!existing.isFile()) throw new UsageError(`${output} is not a regular file; name a file to write.`);
  if (!force) throw new UsageError(`${output} exists; name another file, or pass --force to replace it.`);
}

function explained(error: unknown, output: string): unknown {
  if (error instanceof DamageError)
    return new UserError(`The data can't be read (${error.message}); nothing was written.`);
  const { code, syscall } = error as NodeJS.ErrnoException;
  if (code === 'ENOENT' || code === 'ENOTDIR')
    return new UsageError(`The folder for ${output} does not exist; make it first.`);
  if (code === 'ENOSPC')
    return new UserError(`The disk is full, so ${output} was not written; free some space.`);
  return syscall
    ? new UserError(`${output} can't be written (${messageOf(error)}); check its folder.`)
    : error;
}
