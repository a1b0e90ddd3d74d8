// oxlint-disable-next-line no-control-regex
const UNSEEN = /[\u0000-\u0008\u000b-\u001f\u007f-\u009f\u061c\u200e\u200f\u202a-\u202e\u2066-\u2069]/g;

/** Text from a file or a kernel, with the characters that would hide or reorder its neighbours spelled out. */
export function visible(text: string): string {
  return text.replace(UNSEEN, (char) => `\\u${char.charCodeAt(0).toString(16).padStart(4, '0')}`);
}

/** Printed text as a terminal leaves it: a progress bar that rewrites its line shows only its last state. */
export function settledOutput(text: string): string {
  const lines = text.split('\n').map((line) => line.split('\r').findLast(Boolean) ?? '');
  return visible(lines.join('\n').trimEnd());
}
