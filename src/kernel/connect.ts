import { KernelConnection, type KernelMessage, type ServerConnection } from '@jupyterlab/services';

/**
 * The library reconnects and greets a kernel by itself, and leaves those promises unhandled, so disposing of
 * the connection meanwhile would crash Node. A failure still shows in `connectionStatus`.
 */
class Connection extends KernelConnection {
  override async reconnect(): Promise<void> {
    if (!this.isDisposed) await super.reconnect().catch(() => undefined);
  }

  override requestKernelInfo(): Promise<KernelMessage.IInfoReplyMsg | undefined> {
    return super.requestKernelInfo().catch(() => undefined);
  }
}

/** A second client on a running kernel. It leaves comms to the user's own front end. */
export function connectKernel(
  serverSettings: ServerConnection.ISettings,
  kernelId: string,
): KernelConnection {
  return new Connection({ model: { id: kernelId, name: '' }, serverSettings, handleComms: false });
}
