import { utf8Bytes } from '../../pickle/text';
import { Pacer, type Task } from '../../task';
import { floatText } from '../values/python-text';
import type { Scalar, Value } from '../values/value';
import { unfold } from './unfold';

const CHUNK = 256 * 1024;
const DEEPEST_INDENT = 32;

/** What JSON has no form for is an object with a key that starts with `$`. */
export async function* jsonChunks(root: Value, task: Task): AsyncGenerator<Uint8Array> {
  const pacer = new Pacer(task);
  const descends = (value: Value) => !value.tensor || value.tensor.dtype.kind === 'object';
  // For each open value: what closes it, and whether anything is in it yet.
  const open: { closer: string; filled: boolean }[] = [];
  const newLine = () => `\n${'  '.repeat(Math.min(open.length, DEEPEST_INDENT))}`;
  let text = '';
  for (const event of unfold(root, descends)) {
    if (pacer.isDue()) await pacer.pause();
    if (text.length > CHUNK) {
      yield utf8Bytes(text);
      text = '';
    }
    if (event.type === 'leave') {
      const { closer, filled } = open.pop()!;
      text += (filled ? newLine() : '') + closer;
      continue;
    }
    const { value, child } = event;
    const parent = open.at(-1);
    if (parent && child) {
      text +=
        (parent.filled ? ',' : '') +
        newLine() +
        (parent.closer === '}' ? `${JSON.stringify(child.label)}: ` : '');
      parent.filled = true;
    }
    if (event.type === 'cycle') {
      text += `{"$cycle": ${JSON.stringify(value.type)}}`;
      continue;
    }
    const [opener, closer, filled] = await opening(value, descends(value));
    text += opener;
    open.push({ closer, filled });
  }
  yield utf8Bytes(`${text}\n`);
}

async function opening(
  value: Value,
  descends: boolean,
): Promise<[opener: string, closer: string, filled: boolean]> {
  const { kind, tensor, type } = value;
  if (value.scalar) {
    const scalar = await value.scalar(Infinity);
    return [
      kind === 'bytes' ? `{"$latin1": ${JSON.stringify(scalar)}}` : scalarText(scalar, type),
      '',
      false,
    ];
  }
  if (tensor && !descends)
    return [
      `{"$tensor": "${tensor.dtype.name.replace(/[^\w[\]]/g, '')}", "shape": [${tensor.shape.join(', ')}]}`,
      '',
      false,
    ];
  if (kind === 'list' || tensor) return ['[', ']', false];
  if (kind === 'dict') return ['{', '}', false];
  return value.count === 0 && kind !== 'object'
    ? [JSON.stringify(value.preview()), '', false]
    : [`{"$type": ${JSON.stringify(type)}`, '}', true];
}

function scalarText(scalar: Scalar, type: string): string {
  if (typeof scalar === 'bigint') return String(scalar);
  if (typeof scalar !== 'number') return JSON.stringify(scalar);
  if (!Number.isFinite(scalar)) return `{"$float": "${floatText(scalar)}"}`;
  return type.includes('float') ? floatText(scalar) : String(scalar);
}
