import grammar from 'tree-sitter-python/tree-sitter-python.wasm?url&inline';
import runtime from 'web-tree-sitter/web-tree-sitter.wasm?url&inline';
import { createPythonParser, type ParsePython } from '../core/python/parser';
import { fromBase64 } from './kernel-disk';

let loaded: Promise<ParsePython> | undefined;

/** Both wasm files travel inside the bundle, so that this works alike in Node and in JupyterLab. */
export function pythonParser(): Promise<ParsePython> {
  return (loaded ??= createPythonParser(bytesOf(grammar), bytesOf(runtime)));
}

function bytesOf(dataUrl: string): Uint8Array {
  return fromBase64(dataUrl.slice(dataUrl.indexOf(',') + 1));
}
