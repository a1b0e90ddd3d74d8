/** The IPC channels between the preload script and the desktop app's main process. */
export const CHANNELS = {
  chooseCheckpoints: 'picklemend:choose-checkpoints',
  notify: 'picklemend:notify',
} as const;
