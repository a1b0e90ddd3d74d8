import { Attachment, type AttachmentEvents } from '../kernel/attachment';
import { connectKernel } from '../kernel/connect';
import { contentsStore } from '../kernel/contents-store';
import type { JupyterServer } from '../kernel/problem';
import { serverSettings } from '../kernel/server';

export interface WatchOptions extends AttachmentEvents {
  server: JupyterServer;
  kernelId: string;
  notebookPath: string;
}

export type WatchedNotebook = Attachment;

/** Attaches as a second client. Resolves once the plugin is in place, which waits for a busy kernel. */
export async function watchNotebook({
  server,
  kernelId,
  notebookPath,
  ...events
}: WatchOptions): Promise<WatchedNotebook> {
  const settings = serverSettings(server);
  const kernel = connectKernel(settings, kernelId);
  const attachment = new (class extends Attachment {
    override dispose(): void {
      super.dispose();
      kernel.dispose();
    }
  })(kernel, contentsStore(settings, notebookPath), events);
  events.onState?.('connecting');
  try {
    await attachment.start();
    return attachment;
  } catch (error) {
    attachment.dispose();
    throw error;
  }
}
