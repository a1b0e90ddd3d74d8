import { useState } from 'react';
import type { ExportFormat } from '../../core/checkpoint/export/export';
import { countOf, formatBytes } from '../../core/checkpoint/summary';
import { Button } from '../parts/controls';
import { visible } from '../parts/text';
import { useAnswer } from '../parts/use-answer';
import { ask } from '../state/engine';
import { shortPath } from './figures';
import { ROOT_ROW, useOpenFile } from './open-file';
import { besideFile, WriteDialog } from './WriteDialog';

const FORMATS: Record<ExportFormat, string> = {
  safetensors: 'All tensors, no pickle',
  npy: 'One tensor, for numpy',
  json: 'Plain values, as text',
};

export function ExportDialog({ rowId }: { rowId: string }) {
  const { checkpointId, path } = useOpenFile();
  const { value: first, failure } = useAnswer(rowId, async () => {
    const [details, [weight]] = await Promise.all([
      ask('details', { checkpointId, rowId }),
      ask('weights', { checkpointId, rowIds: [rowId] }),
    ]);
    const format = details.tensor ? 'npy' : weight ? 'safetensors' : 'json';
    const part = rowId === ROOT_ROW ? '' : `.${details.label.replace(/[^\w.-]+/g, '_').slice(0, 60)}`;
    return { what: shortPath(details.path), output: besideFile(path, `${part}.${format}`) };
  });
  return (first || failure) && <Form rowId={rowId} what={first?.what ?? ''} first={first?.output ?? ''} />;
}

function Form({ rowId, what, first }: { rowId: string; what: string; first: string }) {
  const { checkpointId } = useOpenFile();
  const [output, setOutput] = useState(first);
  return (
    <WriteDialog
      title="Export"
      verb="Export"
      output={output}
      onOutput={setOutput}
      write={async (jobId, force) => {
        const written = await ask('exportTo', { checkpointId, jobId, rowId, output, force });
        const tensors = written.tensors > 0 ? `${countOf(written.tensors, 'tensor')}, ` : '';
        const holds = `${tensors}${formatBytes(written.bytes)}`;
        return { output: written.output, holds, notes: written.notes, canOpen: written.format !== 'json' };
      }}
    >
      <p className="muted">
        Writes {rowId === ROOT_ROW ? 'the whole checkpoint' : <code>{visible(what)}</code>} to a new file.
        Nothing in it is run.
      </p>
      <div className="formats" role="group" aria-label="Format">
        {Object.entries(FORMATS).map(([format, text]) => (
          <Button
            key={format}
            aria-pressed={output.toLowerCase().endsWith(`.${format}`)}
            onClick={() => setOutput(`${output.replace(/\.(safetensors|npy|json)$/i, '')}.${format}`)}
          >
            <strong>.{format}</strong>
            <span className="muted">{text}</span>
          </Button>
        ))}
      </div>
    </WriteDialog>
  );
}
