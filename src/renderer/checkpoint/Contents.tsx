import { Search, SearchX, X } from 'lucide-react';
import { useRef, useState, type ReactNode } from 'react';
import { flushSync } from 'react-dom';
import { formatCount } from '../../core/checkpoint/summary';
import { IconButton, Keys } from '../parts/controls';
import { JobStatus } from '../parts/JobStatus';
import { Placeholder } from '../parts/messages';
import { Split } from '../parts/Split';
import { visible } from '../parts/text';
import { useJob } from '../parts/use-job';
import { VirtualList } from '../parts/VirtualList';
import { SEARCH_KEYS, useViewCommand } from '../state/commands';
import { ask } from '../state/engine';
import { Details } from './Details';
import { shortPath } from './figures';
import { useOpenFile } from './open-file';
import { Tree } from './Tree';

interface ContentsProps {
  target: { rowId: string } | undefined;
  inFront: boolean;
  /** Must bring this section forward. */
  onSearch(): void;
}

/** The tree, or what a search finds in it, beside the selected value. */
export function Contents({ target, inFront, onSearch }: ContentsProps) {
  const { checkpointId, showRow } = useOpenFile();
  const pane = useRef<HTMLDivElement>(null);
  // A jump to a row ends the search.
  const [typed, setTyped] = useState({ text: '', target });
  const text = typed.target === target ? typed.text : '';
  const [inTree, selectInTree] = useState<string>();
  const [inResults, selectInResults] = useState<string>();
  const search = useJob(text || null, (jobId) => ask('search', { checkpointId, jobId, text }));
  const found = search.value;

  const focus = (selector: string) => pane.current?.querySelector<HTMLElement>(selector)?.focus();
  const startSearch = () => {
    flushSync(onSearch);
    focus('input');
  };
  useViewCommand(
    { title: 'Search this checkpoint', icon: Search, keys: SEARCH_KEYS, run: startSearch },
    inFront,
  );

  return (
    <BesideDetails rowId={text && found?.rows.length ? inResults : inTree} outsideTree={text !== ''}>
      <div ref={pane} className="column">
        <div className="search">
          <Search />
          <input
            type="search"
            aria-label="Search keys, types and values"
            placeholder="Search keys, types and values"
            spellCheck={false}
            value={text}
            onChange={(event) => setTyped({ text: event.target.value, target })}
            onKeyDown={(event) => {
              if (event.key === 'ArrowDown') focus(text ? '[role=listbox]' : '[role=tree]');
              else if (event.key === 'Enter' && found?.rows.length && inResults) showRow(inResults);
              else return;
              event.preventDefault();
            }}
          />
          <span className="item-fact" role="status">
            {found && `${found.more ? 'first ' : ''}${formatCount(found.rows.length)} found`}
          </span>
          {text ? (
            <IconButton icon={X} label="End the search" onClick={() => setTyped({ text: '', target })} />
          ) : (
            <Keys chord={SEARCH_KEYS} />
          )}
        </div>
        <div className="view-stack">
          <div className="layer" inert={text !== ''}>
            <Tree target={target} onSelect={selectInTree} />
          </div>
          <div className="layer" inert={text === ''}>
            <JobStatus job={search} doing="Searching" />
            {found?.rows.length === 0 && (
              <Placeholder
                icon={<SearchX />}
                title="Nothing holds that text"
                text="Try a shorter part of the name."
              />
            )}
            {found && found.rows.length > 0 && (
              <VirtualList
                key={text}
                label="Search results"
                layout="found"
                columns={['Path', 'Value']}
                rows={found.rows}
                onSelect={({ id }) => selectInResults(id)}
                onOpen={({ id }) => showRow(id)}
              >
                {({ path, preview }) => (
                  <>
                    <PathCell path={path} />
                    <span className="clip muted">{visible(preview)}</span>
                  </>
                )}
              </VirtualList>
            )}
          </div>
        </div>
      </div>
    </BesideDetails>
  );
}

/** Clipped at its start, since paths differ at their ends. */
export function PathCell({ path }: { path: string }) {
  return (
    <span className="clip clip-start" title={visible(path)}>
      <bdi dir="ltr">{visible(shortPath(path))}</bdi>
    </span>
  );
}

export function BesideDetails(props: {
  rowId: string | undefined;
  outsideTree: boolean;
  children: ReactNode;
}) {
  return (
    <Split
      name="checkpoint"
      label="Resize the selected value"
      left={{ minSize: 260 }}
      right={{ defaultSize: '42%', minSize: 240 }}
    >
      {props.children}
      <Details rowId={props.rowId} outsideTree={props.outsideTree} />
    </Split>
  );
}
