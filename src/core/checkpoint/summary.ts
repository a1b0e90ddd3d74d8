import type { Diagnosis } from '../causes/diagnosis';

/** Where reading had to stop, and why. */
export interface Damage {
  /** `cut`: the file ends early. `corrupt`: its bytes make no sense. `limit`: it is beyond a stated limit. */
  kind: 'cut' | 'corrupt' | 'limit';
  /** From the start of `member` if there is one, else of the file. */
  offset: number;
  /** The archive member that holds the damage. */
  member?: string;
  /** A clause in lower case: "the pickle ends inside BINUNICODE". */
  reason: string;
}

/** What a file is, as plain JSON. */
export interface CheckpointSummary {
  /** "pickle", "torch zip"; "unknown" for what no format reads. */
  format: string;
  size: number;
  /** Whether all of it decoded. If not, `diagnoses` says why. */
  complete: boolean;
  damage: Damage | null;
  tensorCount: number;
  /** Elements in all tensors. Tied weights count once. */
  parameters: number;
  devices: string[];
  /** What loading would import, as "module.name" in Python 3's names. */
  globals: string[];
  diagnoses: Diagnosis[];
}

/** "torch zip, 1.2 GB, 291 tensors" */
export function describeSummary(summary: CheckpointSummary): string {
  const parts = [summary.format, formatBytes(summary.size)];
  if (summary.tensorCount > 0) parts.push(countOf(summary.tensorCount, 'tensor'));
  if (summary.damage) parts.push(summary.damage.kind === 'limit' ? 'read in part' : 'damaged');
  return parts.join(', ');
}

export function formatBytes(bytes: number): string {
  if (bytes < 1000) return countOf(bytes, 'byte');
  const units = ['kB', 'MB', 'GB', 'TB'];
  let unit = 0;
  let amount = bytes / 1000;
  for (; amount >= 999.5 && unit < units.length - 1; unit++) amount /= 1000;
  return `${amount.toFixed(amount < 9.95 ? 1 : 0)} ${units[unit]}`;
}

/** By hand, because the first use of `Intl` costs more than opening a file. */
export function formatCount(count: number): string {
  return String(count).replace(/\B(?=(\d{3})+$)/g, ',');
}

/** "1 tensor", "20,000 tensors" */
export function countOf(count: number, noun: string): string {
  return `${formatCount(count)} ${noun}${count === 1 ? '' : 's'}`;
}
