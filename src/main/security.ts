import { app, type Session } from 'electron';

/** The page's Copy buttons need this one. Notifications go through the main process. */
const ALLOWED_PERMISSION = 'clipboard-sanitized-write';

export function isAt(origin: string, url: string | undefined): boolean {
  return url !== undefined && URL.canParse(url) && new URL(url).origin === origin;
}

/** The page shows text from strangers' files, so it may go nowhere, open nothing and ask for next to nothing. */
export function confineToWorkbench(session: Session, origin: string): void {
  const allows = (permission: string, url: string) => permission === ALLOWED_PERMISSION && isAt(origin, url);
  session.setPermissionCheckHandler((_contents, permission, from) => allows(permission, from));
  session.setPermissionRequestHandler((_contents, permission, answer, details) =>
    answer(allows(permission, details.requestingUrl)),
  );

  app.on('web-contents-created', (_event, contents) => {
    contents.setWindowOpenHandler(() => ({ action: 'deny' }));
    contents.on('will-attach-webview', (event) => event.preventDefault());
    contents.on('will-redirect', (event) => event.preventDefault());
    // A reload is the only navigation that the page needs.
    contents.on('will-frame-navigate', (event) => {
      if (!event.isMainFrame || event.url !== contents.getURL()) event.preventDefault();
    });
  });
}
