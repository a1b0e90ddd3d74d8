import { Kind, type Graph } from '../../pickle/graph';
import { Op } from '../../pickle/opcodes';
import { latin1 } from '../../pickle/text';
import type { Contents, Input } from '../contents';
import type { Foreign } from '../summary';
import { NOTHING } from '../values/value';

// oxlint-disable no-control-regex
const SIGNS: [kind: Foreign['kind'], what: string, sign: RegExp][] = [
  ['lfs-pointer', 'a Git LFS pointer', /^version https:\/\/(git-lfs|hawser)\.github\.com\/spec\//],
  [
    'html',
    'an HTML page',
    /^(\xef\xbb\xbf)?\s*(<!--[^]*?-->\s*)?<(!doctype html|html|head|body|script|meta|title)\b/i,
  ],
  [
    'html',
    'an XML document, such as a storage service sends for an error',
    /^(\xef\xbb\xbf)?\s*<(\?xml|Error>)/,
  ],
  ['other-format', 'an HDF5 file, as Keras and h5py write', /^\x89HDF\r\n/],
  ['other-format', 'a GGUF model, as llama.cpp reads', /^GGUF[\0-\x09]\0/],
  ['other-format', 'a Parquet table', /^PAR1\x15/],
  ['other-format', 'an Arrow or Feather table', /^ARROW1\0/],
  ['other-format', 'a TensorFlow Lite model', /^[^]\0\0\0TFL3/],
  ['other-format', 'an ONNX model', /^\x08[\x01-\x14]\x12[\x01-\x40][\w .-]{3}/],
  ['other-format', 'an SQLite database', /^SQLite format 3\0/],
  ['other-format', 'a MATLAB file', /^MATLAB \d\.\d MAT-file/],
  ['other-format', 'a 7-Zip or RAR archive', /^(7z\xbc\xaf|Rar!\x1a)/],
  ['other-format', 'an image', /^(\x89PNG\r\n|\xff\xd8\xff|GIF8[79]a)/],
  ['other-format', 'a PDF document', /^%PDF-/],
  ['text', 'JSON text', /^(\xef\xbb\xbf)?\s*(\{\s*["}]|\[\s*[[{"\d])/],
  ['zeros', 'a file that starts with nothing but zero bytes', /^\0+$/],
];

/** What the first bytes show a file to be, if that is certainly no checkpoint. */
export function recognisedForeign(head: Uint8Array): Foreign | undefined {
  if (head.length === 0) return { kind: 'empty', what: 'an empty file' };
  if (head[0] === Op.PROTO) return undefined;
  const text = latin1(head);
  const [kind, what] = SIGNS.find(([, , sign]) => sign.test(text)) ?? [];
  if (!kind || !what) return undefined;
  const size = kind === 'lfs-pointer' ? /^size (\d+)/m.exec(text)?.[1] : undefined;
  return size === undefined ? { kind, what } : { kind, what, realSize: Number(size) };
}

export function foreignContents(
  { head, member }: Pick<Input, 'head' | 'member'>,
  known = recognisedForeign(head),
): Contents {
  const isText = !/[\0-\x08\x0e-\x1a]/.test(latin1(head));
  const foreign: Foreign =
    known ??
    (isText
      ? { kind: 'text', what: 'plain text' }
      : { kind: 'unknown', what: 'data in no format that Picklemend knows' });
  const damage = {
    kind: foreign.kind === 'empty' ? 'cut' : 'corrupt',
    offset: 0,
    reason: `it is ${foreign.what}`,
  } as const;
  return {
    format: 'unknown',
    root: NOTHING,
    tensors: [],
    streams: [],
    foreign,
    damage: member === undefined ? damage : { member, ...damage },
  };
}

/**
 * Whether a stream that failed at `reached` was a pickle at all. Protocols 0 and 1 have no magic, and most
 * letters are opcodes, so prose gets a few bytes in. One that makes a call always counts, to be scanned.
 */
export function startsLikePickle(graph: Graph, head: Uint8Array, reached: number): boolean {
  if (head[0] === Op.PROTO) return head.length === 1 || head[1]! <= 9;
  if (graph.nodesOf(Kind.Call).length > 0) return true;
  const memoizes = graph.opcodesSeen[Op.PUT] || graph.opcodesSeen[Op.BINPUT];
  const imports = [...graph.globals.values()].some((name) => /^[\w.]+$/.test(name.dotted));
  return (
    (Boolean(memoizes) && /^(\([dl]p\d|[\]}]q[\0\x01])/.test(latin1(head, 0, 4))) ||
    (Boolean(memoizes || imports) && reached >= 12)
  );
}
