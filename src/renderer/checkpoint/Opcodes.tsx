import { ListTree } from 'lucide-react';
import { useState } from 'react';
import { countOf } from '../../core/checkpoint/summary';
import type { OpcodePosition, StreamFacts } from '../../core/checkpoint/tree/rows';
import { Button } from '../parts/controls';
import { JobStatus } from '../parts/JobStatus';
import { Notice } from '../parts/messages';
import { fileName, visible } from '../parts/text';
import { useAnswer } from '../parts/use-answer';
import { VirtualList } from '../parts/VirtualList';
import { ask } from '../state/engine';
import { useOpenFile } from './open-file';
import { useRowOfOpcode } from './use-row-of-opcode';

// A dill file has one for each tensor. Any later one is still reached from its row in the tree.
const MOST_STREAMS_LISTED = 500;

export function Opcodes({ target }: { target: OpcodePosition | undefined }) {
  const { checkpointId, path } = useOpenFile();
  const [chosen, choose] = useState<{ stream: number; after: typeof target }>();
  const isChosen = chosen !== undefined && chosen.after === target;
  const stream = isChosen ? chosen.stream : (target?.stream ?? 0);
  const [offset, setOffset] = useState(0);
  const { value: streams = [], failure } = useAnswer('streams', () => ask('streams', { checkpointId }));
  const row = useRowOfOpcode();

  const nameOf = ({ member, nestedAt, pickles }: StreamFacts) =>
    `${member === null ? fileName(path) : visible(member)}${nestedAt === null ? '' : `, nested at ${nestedAt}`} (${countOf(pickles, 'pickle')})`;
  return (
    <div className="column">
      <div className="toolbar">
        {streams.length > 1 ? (
          <select
            aria-label="Pickle stream"
            value={stream}
            onChange={(event) => choose({ stream: Number(event.target.value), after: target })}
          >
            {streams.map(
              (facts, index) =>
                (index < MOST_STREAMS_LISTED || index === stream) && (
                  <option key={index} value={index}>
                    {nameOf(facts)}
                  </option>
                ),
            )}
          </select>
        ) : (
          <span className="muted clip">{streams[0] && nameOf(streams[0])}</span>
        )}
        <span className="grow" />
        <Button icon={ListTree} onClick={() => row.find({ stream, offset })}>
          Show in the tree
        </Button>
      </div>
      {failure && <Notice tone="bad" text={failure} />}
      <JobStatus job={row.job} doing="Finding the value" />
      <VirtualList
        key={stream}
        label="Opcodes"
        layout="opcodes"
        columns={['Offset', 'Opcode', 'Argument']}
        rows={(start, count) => ask('opcodes', { checkpointId, stream, start, count })}
        target={isChosen ? undefined : target}
        onSelect={(opcode) => setOffset(opcode.offset)}
        onOpen={(opcode) => row.find({ stream, offset: opcode.offset })}
      >
        {({ offset: at, name, argument }) => (
          <>
            <span className="muted">{at}</span>
            <span className={/GLOBAL|REDUCE|OBJ|INST|BUILD/.test(name) ? 'value-global' : undefined}>
              {name}
            </span>
            <span className={/^b?['"]/.test(argument) ? 'clip value-text' : 'clip'}>{visible(argument)}</span>
          </>
        )}
      </VirtualList>
    </div>
  );
}
