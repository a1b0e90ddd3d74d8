/** Holds the id of the command's process, so that the desktop app can end when that does. */
export const LAUNCHER_PID = 'PICKLEMEND_LAUNCHER_PID';

/** The desktop app prints this line once its page has loaded. An exit before it is a failure to start. */
export const WINDOW_SHOWN = 'picklemend: window shown';
