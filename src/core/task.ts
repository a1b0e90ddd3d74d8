/** How a caller follows and cancels long work. */
export interface Task {
  /** An AbortSignal will do. */
  signal?: { throwIfAborted(): void };
  /** In units of the work's own choosing, mostly bytes. */
  onProgress?: (done: number, total: number) => void;
}
