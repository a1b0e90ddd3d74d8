import type { FailureFacts } from './evidence';

/** What the button must say before a click: whether any work will be done again. */
export function resumptionNotice({ error, resume, seconds }: FailureFacts): string {
  if (!error) return 'Mends the object in memory. Nothing is run.';
  if (!resume?.repeats) return 'Keeps what is in memory and goes on from the failing statement.';
  const time = seconds === null ? '' : `; the cell had run for ${formatDuration(seconds)}`;
  return `\`${resume.repeats}\` starts over${time}. All else in memory is kept.`;
}

function formatDuration(seconds: number): string {
  if (seconds < 1) return 'under a second';
  if (seconds < 120) return `${Math.round(seconds)} s`;
  const minutes = Math.round(seconds / 60);
  return minutes < 120 ? `${minutes} min` : `${Math.floor(minutes / 60)} h ${minutes % 60} min`;
}
