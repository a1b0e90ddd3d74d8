import { CircleAlert, Copy, RefreshCw, TriangleAlert } from 'lucide-react';
import { useState } from 'react';
import { formatBytes, formatCount, type CheckpointSummary } from '../../core/checkpoint/summary';
import type { TreeRow } from '../../core/checkpoint/tree/rows';
import { Button, IconButton, Spinner } from '../parts/controls';
import { Badge, Placeholder, Prose } from '../parts/messages';
import { Split } from '../parts/Split';
import { fileName, visible } from '../parts/text';
import { DiagnosisBody } from '../problem/DiagnosisBody';
import { FixSummary } from '../problem/FixPanel';
import { copyText } from '../state/actions';
import { COMMANDS, useViewCommand } from '../state/commands';
import { ask, useWorkbench } from '../state/engine';
import { orToast } from '../state/overlays';
import { closeTab, tabOf } from '../state/tabs';
import { Details } from './Details';
import { Tree } from './Tree';

export function CheckpointView({ path, inFront }: { path: string; inFront: boolean }) {
  const entry = useWorkbench(({ checkpoints }) => checkpoints.find((one) => one.path === path));
  const reload = () => entry && void orToast(ask('reloadCheckpoint', { checkpointId: entry.id }));
  useViewCommand({ title: 'Read this checkpoint again', icon: RefreshCw, run: reload }, inFront);
  if (!entry) return null;

  if (entry.failure) {
    return (
      <Placeholder
        icon={<CircleAlert className="bad" />}
        title={`${fileName(path)} can't be opened`}
        text={entry.failure}
      >
        <Button onClick={reload}>Try again</Button>
        <Button onClick={COMMANDS.open.run}>Open another…</Button>
      </Placeholder>
    );
  }
  if (!entry.summary) {
    return (
      <Placeholder icon={<Spinner />} title={`Reading ${fileName(path)}…`}>
        <Button onClick={() => closeTab(tabOf('checkpoint', path))}>Cancel</Button>
      </Placeholder>
    );
  }
  return (
    <div className="checkpoint">
      <header className="checkpoint-head">
        <div className="row">
          <h1>{fileName(path)}</h1>
          {!entry.summary.complete && <Badge tone="warn">Not read whole</Badge>}
          <span className="muted clip grow">{visible(path)}</span>
          <IconButton
            icon={Copy}
            label="Copy the file's path"
            onClick={() => void copyText(path, 'the path')}
          />
          <IconButton icon={RefreshCw} label="Read the file again" onClick={reload} />
        </div>
        <Facts summary={entry.summary} />
      </header>
      <Diagnoses summary={entry.summary} />
      <Contents key={entry.id} checkpointId={entry.id} onReload={reload} />
    </div>
  );
}

function Facts({ summary }: { summary: CheckpointSummary }) {
  const facts = {
    Format: summary.format,
    Size: formatBytes(summary.size),
    Tensors: summary.tensorCount > 0 && formatCount(summary.tensorCount),
    Parameters: summary.parameters > 0 && formatCount(summary.parameters),
    'Saved on': summary.devices.join(', '),
  };
  return (
    <dl className="facts">
      {Object.entries(facts).map(
        ([name, value]) =>
          value && (
            <div key={name}>
              <dt>{name}</dt>
              <dd>{visible(value)}</dd>
            </div>
          ),
      )}
    </dl>
  );
}

function Diagnoses({ summary }: { summary: CheckpointSummary }) {
  if (summary.diagnoses.length === 0) return null;
  return (
    <section className="file-problems" aria-label="Problems of this file" tabIndex={0}>
      {summary.diagnoses.map((diagnosis, index) => (
        <div key={index} className="notice warn">
          <TriangleAlert />
          <div className="diagnosis">
            <strong>
              <Prose text={diagnosis.title} />
            </strong>
            <DiagnosisBody diagnosis={diagnosis} />
            {diagnosis.fixes.map((fix) => (
              <FixSummary key={fix.id} fix={fix} />
            ))}
          </div>
        </div>
      ))}
    </section>
  );
}

function Contents({ checkpointId, onReload }: { checkpointId: string; onReload(): void }) {
  const [selected, select] = useState<TreeRow>();
  return (
    <Split
      name="checkpoint"
      label="Resize the tree"
      left={{ id: 'tree', minSize: 280 }}
      right={{ id: 'details', defaultSize: '34%', minSize: 220 }}
    >
      <Tree checkpointId={checkpointId} onSelect={select} onReload={onReload} />
      <Details checkpointId={checkpointId} row={selected} />
    </Split>
  );
}
