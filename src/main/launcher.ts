import { LAUNCHER_PID, WINDOW_SHOWN } from '../engine/desktop-handshake';

/** The `picklemend` command that started this app. */
export interface Launcher {
  reportShown(): void;
  onGone(callback: () => void): void;
}

const CHECK_EVERY_MS = 1000;

export function findLauncher(): Launcher | undefined {
  const pid = Number(process.env[LAUNCHER_PID]);
  if (!(pid > 0)) return undefined;
  return {
    reportShown: () => console.log(WINDOW_SHOWN),
    // Polled, because on Windows Electron's standard input is always at its end.
    onGone(callback) {
      const timer = setInterval(() => {
        try {
          process.kill(pid, 0);
        } catch {
          clearInterval(timer);
          callback();
        }
      }, CHECK_EVERY_MS).unref();
    },
  };
}
