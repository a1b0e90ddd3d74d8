// Values spelled as Python spells them.

const ESCAPES: Record<string, string> = { '\n': '\\n', '\r': '\\r', '\t': '\\t', '\\': '\\\\', "'": "\\'" };

// Also what would reorder or break a line on screen, and half a surrogate pair.
// oxlint-disable no-control-regex
const ESCAPED_IN_TEXT = /[\\'\0-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]/gu;
const ESCAPED_IN_BYTES = /[\\'\0-\x1f\x7f-\xff]/g;

function escaped(char: string): string {
  const code = char.charCodeAt(0).toString(16).padStart(2, '0');
  return ESCAPES[char] ?? (code.length > 2 ? `\\u${code.padStart(4, '0')}` : `\\x${code}`);
}

export function quoted(text: string): string {
  return `'${text.replace(ESCAPED_IN_TEXT, escaped)}'`;
}

export function quotedBytes(bytes: string): string {
  return `b'${bytes.replace(ESCAPED_IN_BYTES, escaped)}'`;
}

export function floatText(value: number): string {
  if (!Number.isFinite(value)) return Number.isNaN(value) ? 'nan' : value > 0 ? 'inf' : '-inf';
  if (value === 0) return Object.is(value, -0) ? '-0.0' : '0.0';
  const size = Math.abs(value);
  if (size < 1e-4 || size >= 1e16) return value.toExponential().replace(/e([+-])(\d)$/, 'e$10$2');
  return Number.isInteger(value) ? `${value}.0` : String(value);
}

export function complexText(real: number, imaginary: number): string {
  const part = (value: number) => floatText(value).replace(/\.0$/, '');
  return `(${part(real)}${imaginary < 0 ? '' : '+'}${part(imaginary)}j)`;
}

export function clipped(text: string, length: number): string {
  return text.length <= length ? text : `${text.slice(0, length - 1)}…`;
}
