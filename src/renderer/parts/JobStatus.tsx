import { Button } from './controls';
import { Notice } from './messages';
import type { RunningJob } from './use-job';

/** A long call while it runs, or why it gave nothing. `doing` is such as "Reading every tensor". */
export function JobStatus({ job, doing }: { job: RunningJob<unknown>; doing: string }) {
  if (job.state === 'idle' || job.state === 'done') return null;
  if (job.state === 'running') {
    return (
      <div className="job">
        <span className="muted clip">{doing}…</span>
        <progress aria-label={doing} value={job.share} />
        <Button onClick={job.cancel}>Cancel</Button>
      </div>
    );
  }
  return (
    <Notice tone={job.failure ? 'bad' : 'info'} text={job.failure ?? `${doing} was cancelled.`}>
      <Button onClick={job.again}>Try again</Button>
    </Notice>
  );
}
