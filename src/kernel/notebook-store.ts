import type { CellEdit, NotebookCell } from '../core/notebook/cells';

export interface StoredCell extends NotebookCell {
  /** Whether an error kept it from running. Only an open tab knows. */
  skipped?: boolean;
}

/** Where a watched notebook's cells are read and patched. */
export interface NotebookStore {
  /** Every cell in order, Markdown too. */
  cells(): Promise<StoredCell[]>;
  /**
   * All or nothing. Throws a UserError where a cell's source is no longer its edit's `before`. May give
   * sentences on what the user should know about the write.
   */
  apply(edits: CellEdit[]): Promise<string[] | void>;
  /** Has the tab that shows the notebook run these cells. False where there is none. */
  run?(cells: NotebookCell[]): Promise<boolean>;
}

/** Finds a cell again, after others may have been added, moved or removed. Undefined once it was edited. */
export function findAgain(cell: NotebookCell, cells: NotebookCell[]): NotebookCell | undefined {
  const alike = cells.filter(({ source }) => source === cell.source);
  if (cell.id !== undefined && cells.some(({ id }) => id === cell.id))
    return alike.find(({ id }) => id === cell.id);
  return alike.length === 1 ? alike[0] : alike.find(({ index }) => index === cell.index);
}
