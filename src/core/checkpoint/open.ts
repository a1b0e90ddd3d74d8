import { diagnoseFile } from '../causes/file';
import type { Disk } from '../disk';
import { UsageError } from '../errors';
import type { Task } from '../task';
import type { Contents } from './contents';
import { folderOf, Reading } from './read';
import { summarise } from './summarise';
import type { CheckpointSummary } from './summary';

export interface Checkpoint {
  readonly summary: CheckpointSummary;
  /** The values, tensors and decoded streams. Tensor data can be read until `close`. */
  readonly contents: Contents;
  /** The paths that it holds open. */
  files(): string[];
  close(): Promise<void>;
}

/** Throws a UsageError for a missing path. A damaged or foreign file opens, with `complete: false` and a diagnosis. */
export async function openCheckpoint(disk: Disk, path: string, task: Task = {}): Promise<Checkpoint> {
  const entry = await disk.stat(path);
  if (!entry) throw new UsageError(`There is nothing at ${path}; check the path.`);
  const reading = new Reading(disk, task);
  try {
    const { contents, size } =
      entry.kind === 'folder'
        ? await (await import('./folders/read-folder')).readFolder(reading, path)
        : { contents: await reading.read(await reading.open(path), folderOf(path)), size: entry.size };
    const facts = summarise(contents, size);
    return {
      summary: { ...facts, diagnoses: diagnoseFile(facts) },
      contents,
      files: () => reading.openPaths(),
      close: () => reading.close(),
    };
  } catch (error) {
    await reading.close();
    throw error;
  }
}
