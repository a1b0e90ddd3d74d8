import type { ProblemRecord } from '../../contract/state';

/** Whether the problem can still be mended in its kernel. */
export function isMendable({ notebookId, status }: ProblemRecord): boolean {
  return notebookId !== null && (status === 'open' || status === 'failed');
}

export function needsAttention(record: ProblemRecord): boolean {
  return isMendable(record) && record.origin !== 'follow-up';
}
