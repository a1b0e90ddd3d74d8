import { CircleCheck, TriangleAlert } from 'lucide-react';
import { useState } from 'react';
import { countOf, formatCount } from '../../core/checkpoint/summary';
import { JobStatus } from '../parts/JobStatus';
import { Placeholder } from '../parts/messages';
import { useJob } from '../parts/use-job';
import { VirtualList } from '../parts/VirtualList';
import { ask } from '../state/engine';
import { BesideDetails, PathCell } from './Contents';
import { useOpenFile } from './open-file';

/** Every tensor that holds NaN or Inf. */
export function NonFinite() {
  const { checkpointId, showRow } = useOpenFile();
  const [selected, select] = useState<string>();
  const job = useJob(checkpointId, (jobId) => ask('findNonFinite', { checkpointId, jobId }));
  if (!job.value) return <JobStatus job={job} doing="Reading every tensor" />;

  const { rows, checked, unread } = job.value;
  const gap = unread > 0 ? ` ${formatCount(unread)} more could not be read.` : '';
  if (rows.length === 0) {
    return (
      <Placeholder
        icon={unread > 0 ? <TriangleAlert className="warn" /> : <CircleCheck className="good" />}
        title={unread > 0 ? 'No NaN or Inf in what could be read' : 'No NaN or Inf'}
        text={`Checked every value of ${countOf(checked, 'floating-point tensor')}.${gap}`}
      />
    );
  }
  return (
    <BesideDetails rowId={selected} outsideTree>
      <div className="column">
        <p className="toolbar" role="status">
          NaN or Inf in {formatCount(rows.length)} of {countOf(checked, 'tensor')}.{gap}
        </p>
        <VirtualList
          label="Tensors with NaN or Inf"
          layout="non-finite"
          columns={['Path', 'NaN', 'Inf']}
          rows={rows}
          onSelect={({ id }) => select(id)}
          onOpen={({ id }) => showRow(id)}
        >
          {({ path, nan, inf }) => (
            <>
              <PathCell path={path} />
              <span className={nan > 0 ? 'bad' : 'muted'}>{formatCount(nan)}</span>
              <span className={inf > 0 ? 'bad' : 'muted'}>{formatCount(inf)}</span>
            </>
          )}
        </VirtualList>
      </div>
    </BesideDetails>
  );
}
