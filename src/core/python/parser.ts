import { Language, Parser, type TreeCursor } from 'web-tree-sitter';
import { maskMagics } from './magics';
import { Syntax } from './syntax';

export interface ParsedPython {
  root: Syntax;
  hasErrors: boolean;
}

/** Parses a cell or a file. IPython's magics are understood. */
export type ParsePython = (text: string) => ParsedPython;

/** `runtime` is web-tree-sitter's own wasm, for hosts where it can't find that by itself. */
export async function createPythonParser(grammar: Uint8Array, runtime?: Uint8Array): Promise<ParsePython> {
  await Parser.init(runtime && { wasmBinary: runtime });
  const parser = new Parser().setLanguage(await Language.load(grammar));
  return (text) => {
    const tree = parser.parse(maskMagics(text.replace(/^\ufeff/, '\n')))!;
    const cursor = tree.walk();
    try {
      return { root: copyTree(cursor, text), hasErrors: tree.rootNode.hasError };
    } finally {
      cursor.delete();
      tree.delete();
    }
  };
}

function copyTree(cursor: TreeCursor, text: string): Syntax {
  const root = new Syntax('module', null, 0, text.length, null, text);
  const open = [root];
  if (!cursor.gotoFirstChild()) return root;
  while (open.length > 0) {
    if (cursor.nodeIsNamed && !['comment', 'line_continuation'].includes(cursor.nodeType)) {
      const parent = open.at(-1)!;
      const { nodeType, currentFieldName, startIndex, endIndex } = cursor;
      const node = new Syntax(nodeType, currentFieldName ?? null, startIndex, endIndex, parent, text);
      parent.children.push(node);
      if (cursor.gotoFirstChild()) {
        open.push(node);
        continue;
      }
    }
    while (open.length > 0 && !cursor.gotoNextSibling()) {
      cursor.gotoParent();
      open.pop();
    }
  }
  return root;
}
