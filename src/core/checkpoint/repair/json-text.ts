// Edits JSON as text, since a round trip through JavaScript changes large integers and the order of numeric keys.
import { parseTree, type Node } from 'jsonc-parser';

export { member } from '../../notebook/read';

export function parseTreeOf(text: string): Node | undefined {
  return parseTree(text.replace(/^\ufeff/, ' '));
}

/** The text with each of these strings replaced. */
export function withTexts(text: string, replacements: [old: Node, next: string][]): string {
  let result = '';
  let read = 0;
  for (const [{ offset, length }, next] of replacements.toSorted(([a], [b]) => a.offset - b.offset)) {
    result += text.slice(read, offset) + JSON.stringify(next);
    read = offset + length;
  }
  return result + text.slice(read);
}
