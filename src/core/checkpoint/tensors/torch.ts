import type { ByteSource } from '../../disk';
import { Kind, type Graph, type Node } from '../../pickle/graph';
import { boolOf, textOf } from '../../pickle/scalars';
import {
  argumentOf,
  calleeOf,
  itemOf,
  nameOf,
  numberOf,
  sizeOf,
  sizesOf,
  stateOf,
  valueOf,
} from '../../pickle/shapes';
import { storageDtype, torchDtype, type Dtype } from './dtypes';
import { fits, MISSING_DATA, type DenseData, type Tensor } from './tensor';

/** What a persistent id says of a storage. */
export interface StorageId {
  key: string;
  dtype: Dtype;
  device: string;
  /** In elements of `dtype`. */
  count: number;
  /** Very old files may describe a view into the storage: where it starts, in elements. */
  viewOffset: number;
}

export interface Storage extends StorageId {
  bytes: ByteSource | undefined;
  bigEndian: boolean;
}

/** Reads `("storage", class, key, location, count[, view])`. Thousands of ids share their few words and classes. */
export class StorageIds {
  private readonly words = new Map<Node, string | undefined>();

  constructor(private readonly graph: Graph) {}

  /** The storage comes with no bytes yet. */
  read(persistent: Node): Storage | undefined {
    const { graph } = this;
    const id = graph.part(persistent, 0);
    if (graph.kind(id) !== Kind.Tuple || this.word(graph.part(id, 0)) !== 'storage') return undefined;
    const dtype = storageDtype(nameOf(graph, graph.part(id, 1)));
    const key = textOf(graph, graph.part(id, 2)) ?? numberOf(graph, graph.part(id, 2))?.toString();
    const device = this.word(graph.part(id, 3));
    const count = sizeOf(graph, graph.part(id, 4));
    if (!dtype || key === undefined || device === undefined || count === undefined) return undefined;
    const view = graph.part(id, 5);
    const viewOffset = view && (sizeOf(graph, itemOf(graph, view, 1)) ?? 0);
    return { key, dtype, device, count, viewOffset, bytes: undefined, bigEndian: false };
  }

  private word(node: Node): string | undefined {
    const word = this.words.get(node) ?? textOf(this.graph, node);
    if (this.words.size < 16) this.words.set(node, word);
    return word;
  }
}

/** "cuda:1", from text or from a `torch.device`. */
export function deviceOf(graph: Graph, node: Node): string | undefined {
  if (calleeOf(graph, node) !== 'torch.device') return textOf(graph, node);
  const type = textOf(graph, argumentOf(graph, node, 0));
  const index = sizeOf(graph, argumentOf(graph, node, 1));
  return index === undefined || type === undefined ? type : `${type}:${index}`;
}

export interface TorchContext {
  graph: Graph;
  storage(node: Node): Storage | undefined;
  /** The tensor made by an earlier call, which from now on counts only as a part of this one. */
  absorb(node: Node): Tensor | undefined;
}

type Rebuild = (context: TorchContext, argument: (index: number) => Node) => Tensor | undefined;

function dense(
  context: TorchContext,
  argument: (index: number) => Node,
  ownDtype?: Dtype,
  metadata: Node = 0,
): Tensor | undefined {
  const { graph } = context;
  const storage = context.storage(argument(0));
  const offset = sizeOf(graph, argument(1));
  const shape = sizesOf(graph, argument(2));
  const strides = sizesOf(graph, argument(3));
  if (!storage || offset === undefined || !shape || shape.length !== strides?.length) return undefined;
  const dtype = ownDtype ?? storage.dtype;
  const tensor: Tensor = { type: 'Tensor', dtype, shape, device: storage.device, data: MISSING_DATA };
  if (!storage.bytes) return tensor;
  const { bytes, bigEndian, viewOffset } = storage;
  const data: DenseData = { layout: 'dense', bytes, offset: viewOffset + offset, strides, bigEndian };
  if (metadata !== 0) {
    data.negated = boolOf(graph, valueOf(graph, metadata, 'neg'));
    data.conjugated = boolOf(graph, valueOf(graph, metadata, 'conj'));
  }
  if (fits(dtype, shape, data)) tensor.data = data;
  else if (/^quint\dx\d$/.test(dtype.name))
    tensor.data = { layout: 'none', why: 'several of its values share each byte' };
  return tensor;
}

function withoutData(
  type: string,
  dtype: Dtype | undefined,
  shape: number[] | undefined,
  device: string,
  why: string,
): Tensor | undefined {
  return dtype && shape && { type, dtype, shape, device, data: { layout: 'none', why } };
}

const parameter: Rebuild = (context, argument) => {
  const inner = context.absorb(argument(0));
  return inner && { ...inner, type: 'Parameter' };
};

const onDevice: Rebuild = (context, argument) => {
  const inner = context.absorb(argument(0));
  return inner && { ...inner, type: 'Tensor', device: deviceOf(context.graph, argument(2)) ?? inner.device };
};

const subclass: Rebuild = (context, argument) => {
  const { graph } = context;
  const rebuild = REBUILDS.get(nameOf(graph, argument(0)) ?? '');
  // A subclass of a subclass is still one call, and a file must not be able to make this recurse.
  const inner =
    rebuild === subclass ? undefined : rebuild?.(context, (index) => itemOf(graph, argument(2), index));
  const type = nameOf(graph, argument(1));
  return inner && { ...inner, type: type === undefined || type === 'torch.Tensor' ? inner.type : type };
};

const quantized: Rebuild = (context, argument) => {
  const { graph } = context;
  const tensor = dense(context, argument);
  const [scale, zeroPoint] = [1, 2].map((index) => {
    const node = itemOf(graph, argument(4), index);
    return numberOf(graph, node) ?? context.absorb(node);
  });
  if (tensor?.data.layout !== 'dense') return tensor;
  if (scale === undefined || zeroPoint === undefined) {
    return { ...tensor, data: { layout: 'none', why: 'its scale is stored in a form that is not known' } };
  }
  tensor.data.quantization = { scale, zeroPoint, axis: sizeOf(graph, itemOf(graph, argument(4), 3)) ?? 0 };
  return tensor;
};

const sparse: Rebuild = (context, argument) => {
  const { graph } = context;
  const layout = nameOf(graph, argument(0)) ?? textOf(graph, argumentOf(graph, argument(0), 0)) ?? '';
  const scheme = layout.replace(/^torch\./, '');
  const part = (index: number) => itemOf(graph, argument(1), index);
  const indexCount = scheme === 'sparse_coo' ? 1 : 2;
  const indices = [0, 1].slice(0, indexCount).flatMap((index) => context.absorb(part(index)) ?? []);
  const values = context.absorb(part(indexCount));
  const shape = sizesOf(graph, part(indexCount + 1));
  if (!values || !shape || indices.length < indexCount) return undefined;
  const coalesced = indexCount === 2 || boolOf(graph, part(3)) === true;
  const whole = [values, ...indices].every((inner) => inner.data.layout === 'dense');
  const data = whole ? ({ layout: 'sparse', scheme, values, indices, coalesced } as const) : MISSING_DATA;
  return { type: 'Tensor', dtype: values.dtype, shape, device: values.device, data };
};

const dtypeAt = (graph: Graph, node: Node) => torchDtype(nameOf(graph, node));

const REBUILDS = new Map<string, Rebuild>([
  ['torch._utils._rebuild_tensor', (context, argument) => dense(context, argument)],
  [
    'torch._utils._rebuild_tensor_v2',
    (context, argument) => dense(context, argument, undefined, argument(6)),
  ],
  [
    'torch._utils._rebuild_tensor_v3',
    (context, argument) => dense(context, argument, dtypeAt(context.graph, argument(6)), argument(7)),
  ],
  ['torch._utils._rebuild_parameter', parameter],
  ['torch._utils._rebuild_parameter_with_state', parameter],
  ['torch.nn.parameter.Parameter', parameter],
  ['torch._utils._rebuild_qtensor', quantized],
  ['torch._utils._rebuild_sparse_tensor', sparse],
  ['torch._utils._rebuild_sparse_csr_tensor', sparse],
  ['torch._tensor._rebuild_from_type', subclass],
  ['torch._tensor._rebuild_from_type_v2', subclass],
  ['torch._utils._rebuild_device_tensor_from_numpy', onDevice],
  ['torch._utils._rebuild_device_tensor_from_cpu_tensor', onDevice],
  ['torch._utils._rebuild_xla_tensor', onDevice],
  [
    'torch._utils._rebuild_meta_tensor_no_storage',
    ({ graph }, argument) =>
      withoutData(
        'Tensor',
        dtypeAt(graph, argument(0)),
        sizesOf(graph, argument(1)),
        'meta',
        'it is on the meta device',
      ),
  ],
  [
    'torch._utils._rebuild_wrapper_subclass',
    ({ graph }, argument) =>
      withoutData(
        nameOf(graph, argument(0)) ?? 'Tensor',
        dtypeAt(graph, argument(1)),
        sizesOf(graph, argument(2)),
        deviceOf(graph, argument(6)) ?? 'cpu',
        'its class keeps the values in attributes',
      ),
  ],
]);

export function torchTensorOf(context: TorchContext, call: Node, callee: string): Tensor | undefined {
  const { graph } = context;
  const rebuild = REBUILDS.get(callee);
  // Before torch 0.4, a Parameter was made empty and given its tensor as the first item of its state.
  const tuple =
    rebuild &&
    (rebuild === parameter && argumentOf(graph, call, 0) === 0 ? stateOf(graph, call) : graph.part(call, 1));
  return tuple && graph.kind(tuple) === Kind.Tuple
    ? rebuild(context, (index) => graph.part(tuple, index))
    : undefined;
}

/** The dict of attributes that a tensor's own call carries, if any. */
export function tensorAttributesOf(graph: Graph, call: Node): Node {
  if (!/_rebuild_(parameter_with_state|from_type(_v2)?)$/.test(calleeOf(graph, call) ?? '')) return 0;
  const state = argumentOf(graph, call, 3);
  return graph.kind(state) === Kind.None ? 0 : state;
}
