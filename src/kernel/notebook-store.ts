import type { CellEdit, NotebookCell } from '../core/notebook/cells';

/** Where a watched notebook's cells are read and patched. */
export interface NotebookStore {
  /** Every cell in order, Markdown too. */
  cells(): Promise<NotebookCell[]>;
  /** All or nothing. Throws a UserError where a cell's source is no longer its edit's `before`. */
  apply(edits: CellEdit[]): Promise<void>;
}
