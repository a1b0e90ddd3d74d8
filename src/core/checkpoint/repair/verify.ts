import type { ByteSource } from '../../disk';
import { firstUnexpected } from '../../pickle/rewrite-check';
import { latin1 } from '../../pickle/text';
import type { Contents } from '../contents';
import { isAccelerator } from './devices';
import type { Plan } from './plan';
import type { Repair } from './request';

/** Each takes three reads from the disk. A range that slips moves all after it, and the last is always sampled. */
const MOST_SAMPLED = 16;
const SAMPLE_BYTES = 64;

/** How the decoded copy differs from what was planned, as a clause, or undefined if it doesn't. */
export async function faultOfCopy(
  old: Contents,
  copy: Contents,
  plan: Plan,
  repair: Repair,
): Promise<string | undefined> {
  if (copy.damage) return `it does not decode: ${copy.damage.reason}`;
  if (copy.compression !== old.compression) return 'its compression differs';
  if (copy.streams.length !== old.streams.length || copy.tensors.length !== old.tensors.length) {
    return 'it does not hold the same pickles and tensors';
  }
  for (const [index, stream] of old.streams.entries()) {
    const offset = firstUnexpected(stream.graph, copy.streams[index]!.graph, plan.edits.get(stream)!);
    if (offset !== undefined)
      return `the value at byte ${offset} of ${stream.member ?? 'the pickle'} differs`;
  }
  // Tensor data is copied by range and never decoded, so what can go wrong is where a range starts or ends.
  const stride = Math.ceil(old.tensors.length / MOST_SAMPLED);
  for (const [index, before] of old.tensors.entries()) {
    const after = copy.tensors[index]!;
    const device = repair.toCpu && isAccelerator(before.device) ? 'cpu' : before.device;
    if (after.device !== device) return `a tensor is on ${after.device}`;
    if (`${after.dtype.name} ${after.shape}` !== `${before.dtype.name} ${before.shape}`)
      return "a tensor's type differs";
    if (index % stride !== 0 && index !== old.tensors.length - 1) continue;
    if (before.data.layout !== 'dense') continue;
    if (
      after.data.layout !== 'dense' ||
      (await endsOf(before.data.bytes)) !== (await endsOf(after.data.bytes))
    ) {
      return "a tensor's data differs";
    }
  }
  return undefined;
}

async function endsOf(bytes: ByteSource): Promise<string> {
  const head = await bytes.read(0, SAMPLE_BYTES);
  return latin1(head) + latin1(await bytes.read(Math.max(0, bytes.size - SAMPLE_BYTES), SAMPLE_BYTES));
}
