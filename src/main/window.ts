import { join } from 'node:path';
import { app, BrowserWindow, dialog } from 'electron';

/** The app's one window. The engine holds all state, so it can be closed and made again. */
export class WorkbenchWindow {
  current: BrowserWindow | undefined;

  constructor(private readonly url: string) {}

  /** Brings the window forward, or makes it. Rejects where a new one's page does not load. */
  async show(): Promise<void> {
    if (this.current) {
      if (this.current.isMinimized()) this.current.restore();
      this.current.show();
      return;
    }
    const window = new BrowserWindow({
      title: 'Picklemend',
      icon: join(app.getAppPath(), 'resources', 'icon.png'),
      width: 1280,
      height: 820,
      minWidth: 720,
      minHeight: 480,
      // Shown once loaded, not on `ready-to-show`, which Wayland may never send to a hidden window.
      show: false,
      webPreferences: {
        preload: join(app.getAppPath(), 'out', 'preload', 'preload.cjs'),
        sandbox: true,
        contextIsolation: true,
        nodeIntegration: false,
        // It would download its dictionaries.
        spellcheck: false,
      },
    });
    this.current = window;
    window.on('closed', () => (this.current = undefined));
    try {
      await window.loadURL(this.url);
    } catch (error) {
      if (window.isDestroyed()) return;
      // Electron's message repeats the address, which holds the token.
      throw new Error(`its page did not load: ${(error as { code?: string }).code ?? 'no reason given'}`);
    }
    if (window.isDestroyed()) return;
    window.webContents.on('render-process-gone', (_event, { reason }) => {
      if (reason !== 'clean-exit') void offerReload(window, reason);
    });
    window.show();
  }
}

async function offerReload(window: BrowserWindow, reason: string): Promise<void> {
  const { response } = await dialog.showMessageBox(window, {
    type: 'error',
    message: `The page stopped (${reason}).`,
    detail: 'Your kernels and open checkpoints are unharmed.',
    buttons: ['Reload', 'Quit'],
    cancelId: 0,
  });
  if (response === 1) app.quit();
  else if (!window.isDestroyed()) window.webContents.reload();
}
