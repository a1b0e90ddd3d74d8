/** How a caller follows and cancels long work. */
export interface Task {
  /** An AbortSignal will do. */
  signal?: { throwIfAborted(): void };
  /** In units of the work's own choosing, mostly bytes. */
  onProgress?: (done: number, total: number) => void;
  /** Lets other events run. Work that never waits for a disk calls it now and then, or no cancel could arrive. */
  pause?: () => Promise<void>;
}

const STEPS_BETWEEN_PAUSES = 20_000;

/** For a loop of many small steps. */
export class Pacer {
  steps = 0;

  constructor(private readonly task: Task) {}

  isDue(): boolean {
    return ++this.steps % STEPS_BETWEEN_PAUSES === 0;
  }

  async pause(): Promise<void> {
    await this.task.pause?.();
    this.task.signal?.throwIfAborted();
  }
}
