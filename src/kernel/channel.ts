import { KernelMessage, type Kernel } from '@jupyterlab/services';
import { UserError } from '../core/errors';
import type { CellOutput } from '../core/notebook/cells';

type ExecuteContent = KernelMessage.IExecuteRequestMsg['content'];

export interface Execution {
  reply: KernelMessage.IExecuteReplyMsg['content'];
  outputs: CellOutput[];
}

const OUTPUT_TYPES = ['stream', 'display_data', 'execute_result', 'error'];
const RETRY_PAUSE_MS = 50;

/** Our own requests to a kernel that belongs to someone else. None aborts their cells or enters their history. */
export class KernelChannel {
  private readonly ownRequests = new Set<string>();
  private readonly waiting = new Set<(error: Error) => void>();

  constructor(readonly kernel: Kernel.IKernelConnection) {}

  isOurs(message: KernelMessage.IMessage): boolean {
    return 'msg_id' in message.parent_header && this.ownRequests.has(message.parent_header.msg_id);
  }

  /** The library leaves a request unsettled when its kernel goes away, so whoever sees that calls this. */
  failPending(reason: string): void {
    for (const reject of this.waiting) reject(new UserError(reason));
  }

  async execute(content: ExecuteContent, onText?: (text: string) => void): Promise<Execution> {
    for (;;) {
      const execution = await this.executeOnce(content, onText);
      // A request that was queued behind a failing cell is aborted with it, and never ran.
      if (!execution.reply.status.startsWith('abort')) return execution;
      await new Promise((resume) => setTimeout(resume, RETRY_PAUSE_MS));
    }
  }

  private async executeOnce(content: ExecuteContent, onText?: (text: string) => void): Promise<Execution> {
    if (this.kernel.isDisposed || this.kernel.status === 'dead')
      throw new UserError('The kernel has stopped; start it again.');
    const future = this.kernel.requestExecute({
      store_history: false,
      stop_on_error: false,
      allow_stdin: false,
      ...content,
    });
    const id = future.msg.header.msg_id;
    const outputs: CellOutput[] = [];
    future.onIOPub = (message) => {
      const { transient: _transient, ...fields } = message.content as Record<string, unknown>;
      if (OUTPUT_TYPES.includes(message.header.msg_type))
        outputs.push({ ...fields, output_type: message.header.msg_type });
      if (KernelMessage.isStreamMsg(message)) onText?.(message.content.text);
    };
    let fail: (error: Error) => void = () => undefined;
    const lost = new Promise<never>((_, reject) => this.waiting.add((fail = reject)));
    this.ownRequests.add(id);
    try {
      const done = future.done.catch(() =>
        Promise.reject(new UserError('The kernel stopped before it answered.')),
      );
      return { reply: (await Promise.race([done, lost])).content, outputs };
    } finally {
      this.waiting.delete(fail);
      // Listeners may hear a request's last message after its future has.
      if (this.ownRequests.size > 100) this.ownRequests.delete(this.ownRequests.values().next().value!);
    }
  }
}
