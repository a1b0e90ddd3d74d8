import type { ProblemRecord } from '../../contract/state';
import { settledOutput, visible } from '../../core/visible-text';

export { settledOutput, visible };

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
