/** Cell magics whose body is Python that runs in the notebook's own scope. */
const PYTHON_CELL_MAGICS = ['time', 'capture', 'prun'];

/**
 * A cell with IPython's own syntax blanked out. The length stays, so offsets hold in the real text.
 * The statement of a `%time` line stays visible, since it may define what is saved.
 */
export function maskMagics(cell: string): string {
  const cellMagic = /^(\s*)%%(\w+).*/.exec(cell);
  if (cellMagic && !PYTHON_CELL_MAGICS.includes(cellMagic[2]!)) return cell.replace(/[^\r\n]/g, ' ');
  const scanner = new LineScanner();
  let continuesMagic = false;
  return cell.replace(/[^\r\n]+/g, (line, offset: number) => {
    if (cellMagic && offset < cellMagic[0].length) return blank(line);
    const masked = continuesMagic ? blank(line) : scanner.atStatementStart ? maskLine(line) : line;
    continuesMagic = masked !== line && line.endsWith('\\');
    scanner.read(masked);
    return masked;
  });
}

function maskLine(line: string): string {
  const timed = /^(\s*)(%time\s+)(?![\s-])(.+)/.exec(line);
  if (timed) return timed[1] + 'if 1:'.padEnd(timed[2]!.length) + timed[3];
  const escape = /^(\s*)(?:[%!?].*|[\w.*]+\?{1,2}\s*)$/.exec(line);
  if (escape) return `${escape[1]}0`.padEnd(line.length);
  const captured = /^(\s*[\w.,\s()[\]]+=\s*)[%!].*$/.exec(line);
  return captured ? `${captured[1]}0`.padEnd(line.length) : line;
}

function blank(text: string): string {
  return ' '.repeat(text.length);
}

/** Tracks brackets and strings, inside which a line that starts with % or ! is ordinary Python. */
class LineScanner {
  private depth = 0;
  private quote = '';
  private continued = false;

  get atStatementStart(): boolean {
    return this.depth <= 0 && this.quote === '' && !this.continued;
  }

  read(line: string): void {
    this.continued = false;
    for (const { 0: token } of line.matchAll(/\\.?|"""|'''|["'#()[\]{}]/g)) {
      if (token[0] === '\\') this.continued = token.length === 1;
      else if (this.quote) this.quote = token.startsWith(this.quote) ? '' : this.quote;
      else if (token === '#') break;
      else if (/["']/.test(token)) this.quote = token;
      else this.depth += '([{'.includes(token) ? 1 : -1;
    }
    if (this.quote.length === 1 && !this.continued) this.quote = '';
  }
}
