import type { Diagnosis } from '../causes/diagnosis';
import type { Damage } from '../damage';
import type { Compression } from './bytes/compression';

export type { Damage };

/** What a file is that no format reads. */
export interface Foreign {
  kind: 'empty' | 'lfs-pointer' | 'html' | 'text' | 'zeros' | 'other-format' | 'unknown';
  /** "a Git LFS pointer" */
  what: string;
  /** The size of the file that an LFS pointer stands for. */
  realSize?: number;
}

export interface FolderFacts {
  /** `unpacked-torch`: a torch archive that was unzipped. `plain`: any other folder. */
  kind: 'huggingface' | 'distributed' | 'trainer' | 'mlflow' | 'unpacked-torch' | 'plain';
  /** The checkpoint files in it and below it, likeliest first. Paths are relative and use `/`. */
  checkpoints: { path: string; size: number; format: string }[];
}

export interface TokenizerFacts {
  /** The folder that holds it, relative to the opened one; "" for that one itself. */
  folder: string;
  /** The file that the vocabulary was read from. */
  vocabularyFile: string;
  vocabularySize: number;
  /** Each special token that a config file names and the vocabulary lacks. */
  missing: {
    /** "unk_token" */
    name: string;
    token: string;
    /** The files that say so: "tokenizer_config.json", "special_tokens_map.json". */
    files: string[];
    /** The vocabulary's own token for that job, where it shows one. */
    replacement: string | null;
  }[];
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
  compression: Compression | null;
  foreign: Foreign | null;
  folder: FolderFacts | null;
  tokenizer: TokenizerFacts | null;
  /** The libraries that wrote it, where it tells: "torch 1.6 or later", "scikit-learn 1.4.2". */
  writers: string[];
  /** Whether its line ends were converted to CR LF. */
  crlf: boolean;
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
