// oxlint-disable-next-line no-control-regex
const STEERS_TERMINAL = /[\u0000-\u0008\u000b-\u001f\u007f-\u009f\u202a-\u202e\u2066-\u2069]/g;

/** Text from a file or a kernel, with everything that could steer a terminal spelled out. */
export function printable(text: string): string {
  return text.replace(STEERS_TERMINAL, (char) => `\\u${char.charCodeAt(0).toString(16).padStart(4, '0')}`);
}
