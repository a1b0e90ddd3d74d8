import type { Worker } from 'node:worker_threads';
import { createBirpc, type BirpcReturn } from 'birpc';
import type { CheckpointSummary } from '../../core/checkpoint/summary';
import type { RowDetails, RowWindow } from '../../core/checkpoint/tree/rows';
import { messageOf, UsageError, UserError } from '../../core/errors';
import type { CheckpointCalls } from './calls';
// oxlint-disable-next-line import/default
import startWorker from './worker?nodeWorker';

/**
 * One file, open in a thread of its own. The decoded values and what is expanded stay there, so callers
 * receive only the rows they ask for. If the thread dies, this file's calls reject and nothing else is hurt.
 */
export class WorkerCheckpoint {
  private constructor(
    readonly path: string,
    readonly summary: CheckpointSummary,
    private readonly thread: Thread,
  ) {}

  /** Rejects with a UserError where the path can't be read. A damaged file opens; see its summary. */
  static async open(path: string, worker: Worker = startWorker({})): Promise<WorkerCheckpoint> {
    const thread = new Thread(worker, path);
    try {
      return new WorkerCheckpoint(path, await thread.ask((calls) => calls.open(path)), thread);
    } catch (error) {
      await thread.end();
      throw error;
    }
  }

  /** A window of the visible rows. The top level starts expanded. */
  rows(start: number, count: number): Promise<RowWindow> {
    return this.thread.ask((calls) => calls.rows(start, count));
  }

  /** Gives the new number of visible rows. */
  setExpanded(rowId: string, expanded: boolean): Promise<number> {
    return this.thread.ask((calls) => calls.setExpanded(rowId, expanded));
  }

  details(rowId: string): Promise<RowDetails> {
    return this.thread.ask((calls) => calls.details(rowId));
  }

  close(): Promise<void> {
    return this.thread.end();
  }
}

class Thread {
  private readonly calls: BirpcReturn<CheckpointCalls>;
  private ended: UserError | undefined;

  constructor(
    private readonly worker: Worker,
    private readonly path: string,
  ) {
    this.calls = createBirpc<CheckpointCalls>(
      {},
      {
        post: (message) => worker.postMessage(message),
        on: (receive) => worker.on('message', receive),
        timeout: -1,
      },
    );
    worker.on('error', (error) => this.fail(`stopped (${messageOf(error)})`));
    worker.on('exit', () => this.fail('stopped'));
  }

  async ask<T>(call: (calls: BirpcReturn<CheckpointCalls>) => Promise<T>): Promise<T> {
    try {
      return await call(this.calls);
    } catch (error) {
      throw this.ended ?? revived(error);
    }
  }

  async end(): Promise<void> {
    this.fail('was closed');
    await this.worker.terminate();
  }

  private fail(what: string): void {
    this.ended ??= new UserError(`The reader of ${this.path} ${what}; open the file again.`);
    this.calls.$close(this.ended);
  }
}

/** An error loses its class between threads, but its stack still starts with its name. */
function revived(error: unknown): unknown {
  if (!(error instanceof Error)) return error;
  if (error.stack?.startsWith('UsageError')) return new UsageError(error.message);
  return error.stack?.startsWith('UserError') ? new UserError(error.message) : error;
}
