import { ipcMain, Notification } from 'electron';
import { z } from 'zod';
import { CHANNELS } from '../contract/native-channels';
import { chooseCheckpoints } from './dialogs';
import { isAt } from './security';
import type { WorkbenchWindow } from './window';

const notice = z.object({ title: z.string(), body: z.string() });

/** Answers the preload script. Every channel checks who sent the message, and what it holds. */
export function answerPage(window: WorkbenchWindow, origin: string, bringForward: () => void): void {
  function answer<Request>(
    channel: string,
    request: z.ZodType<Request>,
    reply: (request: Request) => unknown,
  ) {
    ipcMain.handle(channel, ({ sender, senderFrame }, message: unknown) => {
      const fromPage = sender === window.current?.webContents && senderFrame?.parent === null;
      if (!fromPage || !isAt(origin, senderFrame.url))
        throw new Error(`${channel} is only for the workbench.`);
      return reply(request.parse(message));
    });
  }

  answer(CHANNELS.chooseCheckpoints, z.undefined(), () => chooseCheckpoints(window.current, 'file'));

  // Held on to, since a notification that is garbage collected no longer reports its click.
  let shown: Notification | undefined;
  answer(CHANNELS.notify, notice, ({ title, body }) => {
    if (!Notification.isSupported()) return;
    shown?.close();
    // Linux notification servers read the body as markup.
    const text = process.platform === 'linux' ? body.replaceAll('&', '&amp;').replaceAll('<', '&lt;') : body;
    shown = new Notification({ title, body: text });
    shown.on('click', bringForward);
    shown.show();
  });
}
