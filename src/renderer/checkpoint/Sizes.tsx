import { hierarchy, treemap, type HierarchyRectangularNode } from 'd3-hierarchy';
import { ChevronRight, ListTree, PackageOpen } from 'lucide-react';
import { useLayoutEffect, useState, type CSSProperties } from 'react';
import { formatBytes } from '../../core/checkpoint/summary';
import type { SizeTile } from '../../core/checkpoint/tree/rows';
import { Button } from '../parts/controls';
import { JobStatus } from '../parts/JobStatus';
import { Placeholder } from '../parts/messages';
import { visible } from '../parts/text';
import { useJob } from '../parts/use-job';
import { ask } from '../state/engine';
import { percent } from './figures';
import { ROOT_ROW, useOpenFile } from './open-file';

const HUES = 6;
const TITLE_HEIGHT = 22;

/** A treemap of where the bytes go, three levels at a time. */
export function Sizes() {
  const { checkpointId, summary, showRow } = useOpenFile();
  const [way, setWay] = useState([{ id: ROOT_ROW, label: 'checkpoint' }]);
  const { id: rowId } = way.at(-1)!;
  const job = useJob(rowId, (jobId) => ask('sizes', { checkpointId, jobId, rowId }));
  const top = job.value;

  function open(tiles: SizeTile[]) {
    const tile = tiles.at(-1)!;
    if (tile.childCount > 0 && tile.id !== rowId) setWay([...way, ...tiles]);
    else showRow(tile.id);
  }

  return (
    <div className="column">
      <div className="toolbar">
        <div className="trail" role="group" aria-label="Way to this branch">
          {way.map(({ id, label }, depth) => (
            <span key={id} className="row">
              {depth > 0 && <ChevronRight />}
              <button
                type="button"
                className="clip mono"
                aria-current={id === rowId}
                onClick={() => setWay(way.slice(0, depth + 1))}
              >
                {visible(label)}
              </button>
            </span>
          ))}
        </div>
        {top && (
          <span className="item-fact">
            {formatBytes(top.bytes)} of values, in a file of {formatBytes(summary.size)}
          </span>
        )}
        <Button icon={ListTree} onClick={() => showRow(rowId)}>
          Show in the tree
        </Button>
      </div>
      <JobStatus job={job} doing="Adding up sizes" />
      {top?.bytes === 0 && (
        <Placeholder
          icon={<PackageOpen />}
          title="Nothing here has a size"
          text="See its values under Contents."
        />
      )}
      {top && top.bytes > 0 && <Treemap top={top} onOpen={open} />}
    </div>
  );
}

function Treemap({ top, onOpen }: { top: SizeTile; onOpen(tiles: SizeTile[]): void }) {
  const [element, setElement] = useState<HTMLElement | null>(null);
  const [size, setSize] = useState<[number, number]>([0, 0]);
  useLayoutEffect(() => {
    if (!element) return undefined;
    const observer = new ResizeObserver(() => setSize([element.clientWidth, element.clientHeight]));
    observer.observe(element);
    return () => observer.disconnect();
  }, [element]);

  const whole = top.children.length > 0 ? top : { ...top, children: [{ ...top, label: top.preview }] };
  const laidOut = treemap<SizeTile>()
    .size(size)
    .round(true)
    .paddingInner(({ depth }) => Math.max(1, 3 - depth))
    .paddingOuter(({ depth }) => (depth === 0 ? 0 : 3))
    .paddingTop((node) => (node.depth === 0 ? 0 : hasTitle(node) ? TITLE_HEIGHT : 3))(
    hierarchy(whole, withRest).sum(({ children, bytes }) => (children.length > 0 ? 0 : bytes)),
  );

  const draw = (node: HierarchyRectangularNode<SizeTile>, hue: number) => {
    const { data: tile, x0, x1, y0, y1, depth } = node;
    const [width, height] = [x1 - x0, y1 - y0];
    if (Math.min(width, height) < (depth === 1 ? 1 : 4)) return null;
    const text = `${visible(tile.label)} ${formatBytes(tile.bytes)}, ${percent(tile.bytes, top.bytes)}`;
    const style = { left: x0, top: y0, width, height, '--hue': `var(--tile-${hue % HUES})` } as CSSProperties;
    const caption = (node.children ? hasTitle(node) : width > 44 && height > 18) && (
      <>
        <span className="clip">{visible(tile.label)}</span>{' '}
        <span className="clip tile-size">{formatBytes(tile.bytes)}</span>
      </>
    );
    const shared = { style, title: `${text}\n${visible(tile.preview)}`, 'data-depth': depth };
    const className = `tile${node.children ? ' branch' : ''}${height < 40 ? ' flat' : ''}`;
    if (!tile.id) {
      return (
        <div key={`${node.parent?.data.id} rest`} className={`${className} rest`} {...shared}>
          {caption}
        </div>
      );
    }
    const tiles = node
      .ancestors()
      .slice(0, -1)
      .map(({ data }) => data)
      .reverse();
    return (
      <button
        key={tile.id}
        type="button"
        className={className}
        aria-label={text}
        tabIndex={depth === 1 ? 0 : -1}
        onClick={() => onOpen(tiles)}
        {...shared}
      >
        {caption}
      </button>
    );
  };
  return (
    <div ref={setElement} className="treemap" role="group" aria-label="Treemap of sizes">
      {laidOut.children?.flatMap((child, hue) => child.descendants().map((node) => draw(node, hue)))}
    </div>
  );
}

function hasTitle({ x0, x1, y0, y1 }: HierarchyRectangularNode<SizeTile>): boolean {
  return x1 - x0 > 44 && y1 - y0 > TITLE_HEIGHT + 8;
}

/** One more tile stands for the children too small to be listed. */
function withRest({ children, bytes }: SizeTile): SizeTile[] {
  const rest = bytes - children.reduce((sum, child) => sum + child.bytes, 0);
  if (children.length === 0 || rest <= 0) return children;
  return [...children, { id: '', label: 'the rest', preview: '', bytes: rest, childCount: 0, children: [] }];
}
