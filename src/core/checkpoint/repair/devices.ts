import { Kind, Role, type Node } from '../../pickle/graph';
import type { Edits } from '../../pickle/rewrite-edits';
import { textOf } from '../../pickle/scalars';
import { calleeOf, itemOf } from '../../pickle/shapes';
import type { PickleStream } from '../contents';
import { deviceOf } from '../tensors/torch';
import type { Tally } from './request';

const STORAGE_LOCATION = 3;

/** The argument that names a device as text. */
const DEVICE_ARGUMENT = new Map([
  ['torch.device', 0],
  ['torch._utils._rebuild_device_tensor_from_numpy', 2],
  ['torch._utils._rebuild_device_tensor_from_cpu_tensor', 2],
  ['torch._utils._rebuild_xla_tensor', 2],
  ['torch._utils._rebuild_wrapper_subclass', 6],
]);

/** A meta tensor has no data to put anywhere. */
export function isAccelerator(device: string): boolean {
  return !/^(cpu|meta)(:|$)/.test(device);
}

export function retagDevices({ graph, storages }: PickleStream, edits: Edits, tally: Tally): void {
  const retag = (tuple: Node, index: number, shown?: string): boolean => {
    const device = textOf(graph, itemOf(graph, tuple, index));
    if (device === undefined || !isAccelerator(device)) return false;
    edits.replace(tuple, Role.Items, index, 'cpu');
    tally.note('device', shown ?? device, 'cpu');
    return true;
  };
  for (const node of storages.keys()) {
    if (graph.kind(node) === Kind.Persistent) retag(graph.part(node, 0), STORAGE_LOCATION);
  }
  for (const call of graph.nodesOf(Kind.Call)) {
    const index = DEVICE_ARGUMENT.get(calleeOf(graph, call) ?? '');
    if (index === undefined) continue;
    const args = graph.part(call, 1);
    // `device('cpu', 1)` loads, but is not equal to `device('cpu')`.
    if (retag(args, index, deviceOf(graph, call)) && index === 0 && itemOf(graph, args, 1)) {
      edits.replace(args, Role.Items, 1, null);
    }
  }
}
