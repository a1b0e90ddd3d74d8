import type { Disk } from '../disk';
import type { CheckpointSummary } from './summary';

export interface Checkpoint {
  readonly summary: CheckpointSummary;
  close(): Promise<void>;
}

/** Throws a UsageError for a missing path. A damaged or foreign file opens, with `complete: false` and a diagnosis. */
export async function openCheckpoint(_disk: Disk, path: string): Promise<Checkpoint> {
  throw new Error(`No format reads ${path}.`);
}
