const QUIET_MS = 500;
const REDRAW_MS = 100;

/** Runs work that may be long, with a percentage on a terminal's stderr once it has taken half a second. */
export async function withProgress<T>(
  label: string,
  work: (task: { onProgress(done: number, total: number): void }) => Promise<T>,
): Promise<T> {
  let due = Date.now() + QUIET_MS;
  let drawn = false;
  const onProgress = (done: number, total: number) => {
    if (Date.now() < due || !process.stderr.isTTY) return;
    due = Date.now() + REDRAW_MS;
    drawn = true;
    process.stderr.write(`\r\x1b[K${label} ${Math.floor((100 * done) / (total || 1))}%`);
  };
  try {
    return await work({ onProgress });
  } finally {
    if (drawn) process.stderr.write('\r\x1b[K');
  }
}
