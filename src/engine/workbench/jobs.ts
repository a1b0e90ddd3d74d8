import { UserError } from '../../core/errors';
import type { Job } from '../checkpoints/worker-checkpoint';
import type { Hub } from './hub';

/** Long calls, which the page names so that it can follow and cancel them. */
export class Jobs {
  private readonly running = new Map<string, AbortController>();

  constructor(private readonly hub: Hub) {}

  async run<T>(jobId: string, work: (job: Job) => Promise<T>): Promise<T> {
    const controller = new AbortController();
    this.running.set(jobId, controller);
    try {
      return await work({
        signal: controller.signal,
        onProgress: (done, total) => this.hub.tell('progress', { jobId, done, total }),
      });
    } finally {
      this.running.delete(jobId);
    }
  }

  cancel(jobId: string): void {
    this.running.get(jobId)?.abort(new UserError('That was cancelled.'));
  }
}
