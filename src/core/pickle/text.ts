const CHUNK = 8192;

function fromUnits(units: Uint8Array | Uint16Array): string {
  if (units.length <= CHUNK) return String.fromCharCode.apply(null, units as unknown as number[]);
  let text = '';
  for (let at = 0; at < units.length; at += CHUNK) text += fromUnits(units.subarray(at, at + CHUNK));
  return text;
}

export function latin1(bytes: Uint8Array, start = 0, end = bytes.length): string {
  if (end - start > 12) return fromUnits(bytes.subarray(start, end));
  let text = '';
  for (let at = start; at < end; at++) text += String.fromCharCode(bytes[at]!);
  return text;
}

export function latin1Bytes(text: string): Uint8Array {
  const bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  return bytes;
}

/** Unlike TextDecoder this keeps lone surrogates, as pickle does. A malformed byte gives U+FFFD. */
export function utf8(bytes: Uint8Array, start = 0, end = bytes.length): string {
  let at = start;
  while (at < end && bytes[at]! < 0x80) at++;
  if (at === end) return latin1(bytes, start, end);
  const units = new Uint16Array(end - start);
  let count = 0;
  for (at = start; at < end;) {
    const lead = bytes[at++]!;
    let missing = lead < 0x80 ? 0 : lead < 0xc2 || lead > 0xf4 ? -1 : lead < 0xe0 ? 1 : lead < 0xf0 ? 2 : 3;
    let point = missing > 0 ? lead & (0x3f >> missing) : lead;
    for (; missing > 0 && at < end && (bytes[at]! & 0xc0) === 0x80; missing--) {
      point = (point << 6) | (bytes[at++]! & 0x3f);
    }
    if (missing !== 0 || point > 0x10ffff) point = 0xfffd;
    if (point > 0xffff) units[count++] = 0xd7c0 + (point >> 10);
    units[count++] = point > 0xffff ? 0xdc00 + (point & 0x3ff) : point;
  }
  return fromUnits(units.subarray(0, count));
}

export function utf8Bytes(text: string): Uint8Array {
  const bytes = new Uint8Array(text.length * 3);
  let count = 0;
  for (const char of text) {
    const point = char.codePointAt(0)!;
    const following = point < 0x80 ? 0 : point < 0x800 ? 1 : point < 0x10000 ? 2 : 3;
    bytes[count++] = following === 0 ? point : (0xff80 >> following) | (point >> (6 * following));
    for (let i = following - 1; i >= 0; i--) bytes[count++] = 0x80 | ((point >> (6 * i)) & 0x3f);
  }
  return bytes.subarray(0, count);
}

/** The bytes that protocols 1 and 2 spell as UTF-8 text, one character for each. */
export function bytesSpelledAsUtf8(spelled: Uint8Array): Uint8Array {
  const bytes = new Uint8Array(spelled.length);
  let count = 0;
  for (let at = 0; at < spelled.length; at++) {
    const lead = spelled[at]!;
    bytes[count++] = lead < 0x80 ? lead : (lead << 6) | ((spelled[++at] ?? 0) & 0x3f);
  }
  return bytes.subarray(0, count);
}

/** Protocol 0's text. */
export function rawUnicodeEscape(line: Uint8Array): string {
  return latin1(line).replace(
    /\\(?:\\|u([\da-fA-F]{4})|U([\da-fA-F]{8}))/g,
    (all, short?: string, long?: string) => {
      const point = parseInt(short ?? long ?? '', 16);
      return point <= 0x10ffff ? String.fromCodePoint(point) : all;
    },
  );
}

const ESCAPES: Record<string, string> = {
  n: '\n',
  r: '\r',
  t: '\t',
  a: '\x07',
  b: '\b',
  f: '\f',
  v: '\v',
  '\\': '\\',
  "'": "'",
  '"': '"',
};

/** The inside of a Python 2 string literal, one character for each byte. */
export function unescapeBytes(literal: string): string {
  return literal.replace(
    /\\(?:x([\da-fA-F]{2})|([0-7]{1,3})|(.))/g,
    (all, hex?: string, octal?: string, char?: string) =>
      char === undefined
        ? String.fromCharCode(parseInt(hex ?? octal!, hex ? 16 : 8) & 0xff)
        : (ESCAPES[char] ?? all),
  );
}
