import { utf8 } from '../../pickle/text';

const PIECES = 1;
const PIECE_TEXT = 1;
const PIECE_TYPE = 3;
const UNKNOWN_TYPE = 2;

/** The pieces of a SentencePiece model, which is a protobuf message. Undefined for anything else. */
export function sentencePieces(model: Uint8Array): { tokens: string[]; unknown?: string } | undefined {
  const tokens: string[] = [];
  let unknown: string | undefined;
  for (const [field, piece] of fieldsOf(model) ?? []) {
    if (field !== PIECES || typeof piece === 'number') continue;
    const fields = new Map(fieldsOf(piece));
    const text = fields.get(PIECE_TEXT);
    if (typeof text !== 'object') return undefined;
    tokens.push(utf8(text));
    if (fields.get(PIECE_TYPE) === UNKNOWN_TYPE) unknown = tokens.at(-1);
  }
  return tokens.length > 0 ? { tokens, unknown } : undefined;
}

function fieldsOf(message: Uint8Array): [field: number, value: number | Uint8Array][] | undefined {
  let at = 0;
  const varint = () => {
    let value = 0;
    for (let scale = 1, byte = 0x80; byte >= 0x80; scale *= 128)
      value += ((byte = message[at++] ?? 0) & 0x7f) * scale;
    return value;
  };
  const fields: [number, number | Uint8Array][] = [];
  while (at < message.length) {
    const tag = varint();
    const wireType = tag & 7;
    const length = wireType === 2 ? varint() : { 0: 0, 1: 8, 5: 4 }[wireType];
    if (length === undefined || !(at + length <= message.length)) return undefined;
    fields.push([tag >>> 3, wireType === 0 ? varint() : message.subarray(at, (at += length))]);
  }
  return fields;
}
