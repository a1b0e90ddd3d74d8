import type { LoggedFrame } from './logged';

/** What one line of a log is, by itself. */
export type Line =
  | { kind: 'header' | 'link' | 'listing' | 'text' }
  /** `listed` frames are followed by numbered source, the others by the running line alone. */
  | { kind: 'frame'; frame: LoggedFrame; listed: boolean }
  | { kind: 'arrow'; source: string }
  /** `embedded` where other text comes before the type. */
  | { kind: 'error'; type: string; message: string; embedded: boolean };

const HEADER = /Traceback \((?:most recent call|innermost) last\)/;
const LINK = /During handling of the above exception|The above exception was the direct cause/;

const PLAIN_FRAME = /File "(?<file>[^"]{0,400})", line \d+(?:,? in (?<name>[^\s(]*)(?<rest>.*))?/;
const LISTED_FRAMES = [
  // IPython 8 and later
  /^File (?<file>\S.{0,400}?)(?::\d+|, line \d+)(?:, in (?<name>[^\s(]*)|$)/,
  /^(?<file>(?:Cell|Input) In ?\[[\d ]*\])(?:, line \d+)?(?:, in (?<name>[^\s(]*))?/,
  // IPython 7, Colab's links, rich and pytest
  /^\[?(?<file>\S.{0,400}?\.(?:pyx?|pyc|pxi))(?:\]\([^)]{0,300}\))?(?::\d+:?)? in (?<name>[\w.<>]+)/,
  /^(?:\[?(?<file><[\w -]{1,80}>)(?:\]\([^)]{0,300}\))?(?::\d+)? )?in (?<name><[^>]{1,40}>|\w*(?=\())/,
  /^(?<file>\S.{0,400}?\.ipynb) Cell \d+/,
];
const ARROW = /^(?:[-—–]{1,8}>|❱|→) ?\d{1,6}\s(.*)/;
const LISTING = /^\d{1,6}(?:\s|$)|^[\^~ ]+$/;

const TYPE = String.raw`(?:[A-Za-z_]\w{0,40}\.){0,8}((?:[A-Z_]\w{0,60}?)?(?:Error|Exception|Warning)|Bad(?:Z|Gz)ipFile|UnsupportedOperation|KeyboardInterrupt|StopIteration|SystemExit|(?<=\.)[A-Z]\w{1,60}(?=: )|_?RemoteTraceback|error)`;
const ERROR = new RegExp(String.raw`^${TYPE}(?: ?:\s*(.*)|$|(?<=EOFError)[ \x22])`);
const EMBEDDED_ERROR = /\b([A-Z]\w{1,60}(?:Error|Exception|Warning))(?:: |\(["']|"?: ")(.*)/;
const CODE = /^(?:raise|except|return|assert|if|print|warnings\.warn|logg\w+\.\w+)\b[ (]|^#/;

export function classify(text: string): Line {
  if (HEADER.test(text)) return { kind: 'header' };
  if (LINK.test(text)) return { kind: 'link' };
  const plain = PLAIN_FRAME.exec(text)?.groups;
  if (plain) return { kind: 'frame', frame: frameOf(plain), listed: false };

  const error = ERROR.exec(text);
  // "Error: ..." and "error: ..." are a logger's words, but "zlib.error: ..." is a type.
  if (error && !/^(?:Error|error|Warning)\b/.test(text)) {
    return { kind: 'error', type: error[1]!, message: error[2] ?? '', embedded: false };
  }
  const arrow = ARROW.exec(text);
  if (arrow) return { kind: 'arrow', source: arrow[1]!.trim() };
  if (LISTING.test(text) && !/^\d+ [\w.]{0,80}Error: /.test(text)) return { kind: 'listing' };
  if (/^(?:File|Cell|Input|in) | in |\.ipynb Cell/.test(text)) {
    for (const pattern of LISTED_FRAMES) {
      const listed = pattern.exec(text)?.groups;
      if (listed) return { kind: 'frame', frame: frameOf(listed), listed: true };
    }
  }
  if (CODE.test(text)) return { kind: 'listing' };
  const embedded = EMBEDDED_ERROR.exec(text);
  return embedded
    ? { kind: 'error', type: embedded[1]!, message: embedded[2]!, embedded: true }
    : { kind: 'text' };
}

function frameOf({ file = '', name = '', rest = '' }: Record<string, string | undefined>): LoggedFrame {
  const bare = name.slice(name.lastIndexOf('.') + 1);
  return {
    file: file.replace(/\\+/g, '/'),
    // Markdown takes the underscores for emphasis.
    name: bare.replace(/^(init|getattr|getattribute|[gs]etstate|reduce|reduce_ex)$/, '__$1__'),
    source: rest.trim(),
  };
}
