import { useEffect, useEffectEvent, useState } from 'react';
import { useJob } from '../parts/use-job';
import { ask } from '../state/engine';
import { showToast } from '../state/overlays';
import { useOpenFile } from './open-file';

/** Goes to the row that an opcode helps to make. In a large file, finding it takes a while. */
export function useRowOfOpcode() {
  const { checkpointId, showRow } = useOpenFile();
  const [place, setPlace] = useState<{ stream: number; offset: number }>();
  const job = useJob(place ? `${place.stream} ${place.offset}` : null, (jobId) =>
    ask('rowAt', { checkpointId, jobId, stream: place!.stream, offset: place!.offset }),
  );
  const arrive = useEffectEvent(() => {
    if (job.value) showRow(job.value.id);
    else
      showToast({ tone: 'info', text: 'What that makes is no part of the loaded value, so it has no row.' });
    setPlace(undefined);
  });
  useEffect(() => void (job.state === 'done' && arrive()), [job.state]);
  return {
    job,
    find(wanted: { stream: number; offset: number }) {
      setPlace(wanted);
      job.again();
    },
  };
}
