import { KernelConnection, type ServerConnection } from '@jupyterlab/services';

/**
 * After a kernel's restart the library reconnects and leaves that promise unhandled, so disposing of the
 * connection meanwhile would crash Node. A failure still shows in `connectionStatus`.
 */
class Connection extends KernelConnection {
  override async reconnect(): Promise<void> {
    if (!this.isDisposed) await super.reconnect().catch(() => undefined);
  }
}

/** A second client on a running kernel. It leaves comms to the user's own front end. */
export function connectKernel(
  serverSettings: ServerConnection.ISettings,
  kernelId: string,
): KernelConnection {
  return new Connection({ model: { id: kernelId, name: '' }, serverSettings, handleComms: false });
}
