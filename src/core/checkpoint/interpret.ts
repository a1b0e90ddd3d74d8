import type { Damage } from '../damage';
import { Kind, type Graph, type Node } from '../pickle/graph';
import { payloadOf } from '../pickle/scalars';
import { argumentOf, classNameOf } from '../pickle/shapes';
import { bytesLiteralOf, readBytes } from './bytes/pickled';
import { buffered, memorySource, Slice } from './bytes/sources';
import { within, type Contents, type Input, type PickleStream } from './contents';
import { numpyArrayOf } from './tensors/numpy';
import { MISSING_DATA, type Tensor } from './tensors/tensor';
import { storageIdOf, torchTensorOf, type Storage, type StorageId, type TorchContext } from './tensors/torch';
import { placementArraysOf } from './values/data-frame';

// Calls whose first argument is a whole file that they go on to load.
const LOADS_BYTES =
  /^(torch\.storage\._load_from_bytes|(_?pickle|dill(\._dill)?|cloudpickle|joblib|numpy)\.loads)$/;
const OLD_JOBLIB_ARRAY = /(^|\.)joblib\.numpy_pickle(_compat)?\.Z?NDArrayWrapper$/;

const MOST_TENSORS = 3_000_000;

export interface Interpreted extends Pick<Contents, 'tensors' | 'streams' | 'damage'> {
  stream: PickleStream;
}

/** What a format's persistent ids stand for. */
export interface Persistents {
  storage?(id: StorageId): Pick<Storage, 'bytes' | 'bigEndian'>;
  tensor?(node: Node): Tensor | undefined;
}

/** Finds the tensors, storages and nested files of a decoded stream. */
export async function interpret(
  graph: Graph,
  input: Input,
  persistents: Persistents = {},
): Promise<Interpreted> {
  const stream: PickleStream = {
    graph,
    member: input.member,
    tensors: new Map(),
    storages: new Map(),
    loaded: new Map(),
    smallIndexArrays: new Map(),
  };
  const found: Interpreted = { stream, tensors: [], streams: [stream], damage: null };
  if (graph.globals.size === 0 && !persistents.tensor) return found;

  const isFull = (node: Node) => {
    if (stream.tensors.size <= MOST_TENSORS && stream.storages.size <= MOST_TENSORS) return false;
    found.damage ??= within(input.member, {
      kind: 'limit',
      offset: graph.offsetOf(node),
      reason: `the pickle holds more than ${MOST_TENSORS} tensors`,
    });
    return true;
  };
  for (const node of graph.nodesOf(Kind.Persistent)) {
    if (isFull(node)) break;
    const id = storageIdOf(graph, node);
    if (id)
      stream.storages.set(
        node,
        Object.assign(id, persistents.storage?.(id) ?? { bytes: undefined, bigEndian: false }),
      );
    const tensor = persistents.tensor?.(node);
    if (tensor) stream.tensors.set(node, { ...tensor });
  }

  const absorbed = new Set<Node>();
  const context: TorchContext = {
    graph,
    storage: (node) => stream.storages.get(node),
    absorb(node) {
      absorbed.add(node);
      return stream.tensors.get(node);
    },
  };
  const nested = new NestedFiles(found, input);
  for (const call of graph.nodesOf(Kind.Call)) {
    if (isFull(call)) break;
    const callee = classNameOf(graph, call);
    if (callee === undefined || callee === 'collections.OrderedDict') continue;
    let tensor = torchTensorOf(context, call, callee) ?? numpyArrayOf(graph, call, callee, context.absorb);
    if (!tensor && LOADS_BYTES.test(callee)) await nested.read(call);
    else if (!tensor && OLD_JOBLIB_ARRAY.test(callee)) {
      tensor = await (await import('./formats/joblib-companions')).companionArray(found, input, call);
    }
    if (tensor) stream.tensors.set(call, tensor);
  }

  for (const [node, tensor] of stream.tensors) {
    if (!absorbed.has(node)) found.tensors.push(tensor);
    if (tensor.data !== MISSING_DATA) continue;
    const reason = `the data of a ${tensor.dtype.name} [${tensor.shape.join(', ')}] tensor is missing or too short`;
    found.damage ??= within(input.member, { kind: 'corrupt', offset: graph.offsetOf(node), reason });
  }
  if (!found.damage && [...graph.globals.values()].some((name) => name.name === 'BlockManager')) {
    const { readNumbers } = await import('./tensors/values');
    for (const array of new Set(placementArraysOf(stream))) {
      const tensor = stream.tensors.get(array)!;
      if (tensor.data.layout === 'dense')
        stream.smallIndexArrays.set(array, Array.from(await readNumbers(tensor)));
    }
  }
  return found;
}

class NestedFiles {
  private readonly byLiteral = new Map<Node, Contents>();
  private readonly source;

  constructor(
    private readonly found: Interpreted,
    private readonly input: Input,
  ) {
    this.source = buffered(found.stream.graph.source);
  }

  async read(call: Node): Promise<void> {
    const { stream } = this.found;
    const literal = bytesLiteralOf(stream.graph, argumentOf(stream.graph, call, 0));
    if (!literal) return;
    const { root } = this.byLiteral.get(literal) ?? (await this.readFirst(call, literal));
    stream.loaded.set(call, root);
    const storage = root.place?.stream.storages.get(root.place.node);
    if (storage) stream.storages.set(call, storage);
  }

  private async readFirst(call: Node, literal: Node): Promise<Contents> {
    const { found, input } = this;
    const { stream } = found;
    const { start, length, spelling } = payloadOf(stream.graph, literal);
    const source =
      spelling === 'raw'
        ? new Slice(this.source, start, length)
        : memorySource(await readBytes(stream.graph, literal));
    const inner = await input.readInner(source, input.member);
    this.byLiteral.set(literal, inner);
    for (const innerStream of inner.streams) {
      innerStream.nestedIn ??= { stream, call, literal };
      found.streams.push(innerStream);
    }
    for (const tensor of inner.tensors) found.tensors.push(tensor);
    found.damage ??= within(input.member, inner.damage && nestedDamage(inner.damage, start));
    return inner;
  }
}

function nestedDamage({ kind, offset, reason }: Damage, start: number): Damage {
  // The outer file is whole, even if the inner one ends early.
  return {
    kind: kind === 'cut' ? 'corrupt' : kind,
    offset: start,
    reason: `in a nested file, at its byte ${offset}, ${reason}`,
  };
}
