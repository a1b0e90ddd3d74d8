import { Kind } from '../../pickle/graph';
import { payloadOf } from '../../pickle/scalars';
import { argumentOf } from '../../pickle/shapes';
import { Pacer, type Task } from '../../task';
import type { Contents } from '../contents';
import { distinctViews, factsOf, type Tensor } from '../tensors/tensor';
import { clipped } from '../values/python-text';
import type { Value } from '../values/value';
import { Places, walk, type Visit } from '../values/walk';
import type { BranchWeight, SizeTile } from './rows';

/** Of a value's children, of theirs, and so on. */
const MOST_TILES = [300, 60, 60];
/** Of the whole. Below the first level, a smaller tile would be a few pixels. */
const SMALLEST_SHARE = 1 / 2000;
const STRINGS = new Set<Kind>([Kind.Text, Kind.Bytes, Kind.Str2, Kind.ByteArray]);

interface Tally extends BranchWeight {
  index: number;
  children?: Tally[];
}

/** Parameters and bytes below each row. What is shared or tied counts once, where it is first reached. */
export class Weights {
  private readonly counted: Set<Tensor>;
  private ofTensors: Promise<Tally> | undefined;

  constructor(
    private readonly root: Value,
    private readonly contents: Pick<Contents, 'tensors'>,
  ) {
    this.counted = new Set(distinctViews(contents.tensors));
  }

  /** Of tensors alone. Null for a row that holds none. */
  async ofRows(rowIds: string[], pause: Task['pause']): Promise<(BranchWeight | null)[]> {
    if (this.contents.tensors.length === 0) return rowIds.map(() => null);
    const top = await (this.ofTensors ??= this.tallyTensors({ pause }));
    return rowIds.map((id) => {
      const indices = id.split('.').slice(1).map(Number);
      const tally = indices.reduce<Tally | undefined>((above, index) => childAt(above, index), top);
      return tally?.bytes ? { parameters: tally.parameters, bytes: tally.bytes } : null;
    });
  }

  /** The three levels below a row, largest first. Plain values count with their bytes in the pickle. */
  async tiles(value: Value, id: string, task: Task): Promise<SizeTile> {
    const left = new Set(this.counted);
    const seen = new Places();
    const top = await fold(value, task, {
      weigh(visit, tally) {
        const { tensor, place, count } = visit.value;
        if (tensor) addTensor(tally, tensor, left);
        else if (place && count === 0 && seen.add(place)) tally.bytes += pickledSize(visit.value);
      },
      keep(parent, child, depth) {
        const most = MOST_TILES[depth - 1];
        if (most && (parent.children ??= []).push(child) > 10 * most) parent.children = largest(parent, most);
      },
    });
    const tile = (tally: Tally, own: Value, ownId: string, label: string, depth: number): SizeTile => ({
      id: ownId,
      label: clipped(label, 200),
      preview: own.preview(),
      bytes: tally.bytes,
      childCount: own.count,
      children: largest(tally, MOST_TILES[depth] ?? 0)
        .filter(({ bytes }) => depth === 0 || bytes >= SMALLEST_SHARE * top.bytes)
        .map((below) => {
          const child = own.child(below.index);
          return tile(below, child.value, `${ownId}.${below.index}`, child.label, depth + 1);
        }),
    });
    return tile(top, value, id, '', 0);
  }

  private tallyTensors(task: Task): Promise<Tally> {
    const left = new Set(this.counted);
    return fold(this.root, task, {
      weigh: ({ value }, tally) => value.tensor && addTensor(tally, value.tensor, left),
      keep: (parent, child) => (parent.children ??= []).push(child),
      isDone: () => left.size === 0,
    });
  }
}

interface Folding {
  weigh(visit: Visit, tally: Tally): void;
  /** Called for each child that weighs anything, in order. `depth` is the child's. */
  keep(parent: Tally, child: Tally, depth: number): void;
  isDone?(): boolean;
}

/** Adds each value's weight to those above it, with no recursion. */
async function fold(root: Value, task: Task, { weigh, keep, isDone }: Folding): Promise<Tally> {
  const pacer = new Pacer(task);
  const open: Tally[] = [];
  const closeDownTo = (depth: number) => {
    while (open.length > depth) {
      const child = open.pop()!;
      const parent = open.at(-1)!;
      parent.bytes += child.bytes;
      parent.parameters += child.parameters;
      if (child.bytes > 0) keep(parent, child, open.length);
    }
  };
  for (const visit of walk(root)) {
    if (isDone?.()) break;
    if (pacer.isDue()) {
      task.onProgress?.(open[1]?.index ?? 0, root.count);
      await pacer.pause();
    }
    closeDownTo(visit.depth);
    open.push({ index: visit.via?.index ?? 0, parameters: 0, bytes: 0 });
    weigh(visit, open.at(-1)!);
  }
  closeDownTo(1);
  return open[0]!;
}

function addTensor(tally: Tally, tensor: Tensor, left: Set<Tensor>): void {
  if (!left.delete(tensor)) return;
  const { elements, bytes } = factsOf(tensor);
  tally.parameters += elements;
  tally.bytes += bytes;
}

/** Of text and bytes, their length. Of another value, the opcodes up to the next value. */
function pickledSize({ place, kind }: Value): number {
  const { graph } = place!.stream;
  // Before protocol 3, bytes are a call on the text that spells them.
  const node = (kind === 'bytes' && argumentOf(graph, place!.node, 0)) || place!.node;
  if (STRINGS.has(graph.kind(node))) return payloadOf(graph, node).length;
  return node + 1 < graph.nodeCount ? Math.max(1, graph.offsetOf(node + 1) - graph.offsetOf(node)) : 1;
}

function largest({ children = [] }: Tally, most: number): Tally[] {
  return children.toSorted((a, b) => b.bytes - a.bytes).slice(0, most);
}

function childAt(parent: Tally | undefined, index: number): Tally | undefined {
  const children = parent?.children ?? [];
  let low = 0;
  for (let high = children.length; low < high;) {
    const middle = (low + high) >>> 1;
    if (children[middle]!.index < index) low = middle + 1;
    else high = middle;
  }
  return children[low]?.index === index ? children[low] : undefined;
}
