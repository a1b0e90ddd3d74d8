import type { CheckpointSummary } from '../../core/checkpoint/summary';
import type { RowDetails, RowWindow } from '../../core/checkpoint/tree/rows';

/** What a checkpoint's worker answers. */
export interface CheckpointCalls {
  open(path: string): Promise<CheckpointSummary>;
  rows(start: number, count: number): RowWindow;
  setExpanded(rowId: string, expanded: boolean): number;
  details(rowId: string): Promise<RowDetails>;
}
