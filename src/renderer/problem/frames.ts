export interface Frame {
  heading: string;
  code: string;
  /** Whether it lies in an installed package or in Python's own library. */
  library: boolean;
}

// IPython's "Cell In[3], line 2" and "File ~/a.py:12, in f", and Python's own `File "a.py", line 12`.
const FRAME_START = /^(Cell In\s?\[|Input In \[|File \S.*:\d+|\s*File ".*", line \d+)/;
const BETWEEN_ERRORS =
  /^(-{20,}|Traceback \(|During handling of|The above exception|[\w.]+(Error|Exception)\b)/;
const LIBRARY_PATH = /[\\/](site-packages|dist-packages|lib[\\/]python[\d.]+t?)[\\/]|\\Lib\\|<frozen /;
// ipykernel names a cell after a temporary file that never exists.
const CELL_FILE = /^File ".*ipykernel_\d+[\\/]\d+\.py"/;

/** The frames of a traceback in their order. Empty for text in a form that is not known. */
export function splitFrames(traceback: string): Frame[] {
  const frames: Frame[] = [];
  let frame: Frame | undefined;
  for (const line of traceback.split(/\r?\n/)) {
    if (FRAME_START.test(line)) {
      frame = {
        heading: line.trim().replace(CELL_FILE, 'A cell'),
        code: '',
        library: LIBRARY_PATH.test(line),
      };
      frames.push(frame);
    } else if (BETWEEN_ERRORS.test(line)) {
      frame = undefined;
    } else if (frame && line.trim()) {
      frame.code += frame.code ? `\n${line}` : line;
    }
  }
  return frames;
}
