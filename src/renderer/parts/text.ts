import type { ProblemRecord } from '../../contract/state';

// oxlint-disable-next-line no-control-regex
const UNSEEN = /[\u0000-\u0008\u000b-\u001f\u007f-\u009f\u061c\u200e\u200f\u202a-\u202e\u2066-\u2069]/g;

/** Text from a file or a kernel, with the characters that would hide or reorder its neighbours spelled out. */
export function visible(text: string): string {
  return text.replace(UNSEEN, (char) => `\\u${char.charCodeAt(0).toString(16).padStart(4, '0')}`);
}

/** Printed text as a terminal leaves it: a progress bar that rewrites its line shows only its last state. */
export function settledOutput(text: string): string {
  const lines = text.split('\n').map((line) => line.split('\r').findLast(Boolean) ?? '');
  return visible(lines.join('\n').trimEnd());
}

export function fileName(path: string): string {
  return visible(path.split(/[\\/]/).findLast(Boolean) ?? path);
}

export function hostOf(url: string): string {
  const { host, pathname } = new URL(url);
  return host + pathname.replace(/\/$/, '');
}

export function titleOf({ problem }: ProblemRecord): string {
  return problem.diagnoses[0]?.title ?? problem.error?.name ?? problem.place;
}

/** "14:05" today, and "3 Mar, 14:05" before. */
export function formatMoment(time: number): string {
  const moment = new Date(time);
  const today = moment.toDateString() === new Date().toDateString();
  const day = today ? {} : ({ day: 'numeric', month: 'short' } as const);
  return moment.toLocaleString(undefined, { ...day, hour: 'numeric', minute: '2-digit' });
}
