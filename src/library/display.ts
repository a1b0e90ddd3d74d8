// What is shown is built as blocks of plain text. Only this file makes HTML of them, so it alone has to escape.
import { visible } from '../core/visible-text';
import type { Displayed } from './api';

export type Block = { heading: string; aside?: string } | { text: string } | { rows: string[][] };

/** Gives `value` the display methods of each JavaScript kernel. They are not enumerable, so it stays plain data. */
export function displayed<T extends object>(value: T, blocks: () => Block[]): Displayed<T> {
  const toString = () => blocks().map(textOf).join('\n');
  const toHtml = () => `<div style="text-align:left">${blocks().map(htmlOf).join('')}</div>`;
  const bundle = () => ({ 'text/html': toHtml(), 'text/plain': toString() });
  const methods = {
    toString,
    toHtml,
    [Symbol.for('Jupyter.display')]: bundle, // Deno
    _toMime: bundle, // IJavascript
    [Symbol.for('nodejs.util.inspect.custom')]: toString, // tslab, and console.log
  };
  for (const name of Reflect.ownKeys(methods))
    Object.defineProperty(value, name, { value: Reflect.get(methods, name), configurable: true });
  return value as Displayed<T>;
}

function oneLine(text: string): string {
  return visible(text).replaceAll('\n', '\\n');
}

function textOf(block: Block): string {
  if ('heading' in block) return oneLine(block.aside ? `${block.heading} [${block.aside}]` : block.heading);
  if ('text' in block) return visible(block.text).replace(/^/gm, '  ');
  const rows = block.rows.map((row) => row.map(oneLine));
  const width = (column: number) => Math.max(...rows.map((row) => row[column]?.length ?? 0));
  return rows
    .map((row) => `  ${row.map((cell, column) => cell.padEnd(width(column))).join('  ')}`.trimEnd())
    .join('\n');
}

function escaped(text: string): string {
  return text.replace(/[&<>"']/g, (char) => `&#${char.charCodeAt(0)};`);
}

/** No colours are set, so it reads in any theme. */
function htmlOf(block: Block): string {
  if ('heading' in block) {
    const aside = block.aside ? ` <code>${escaped(oneLine(block.aside))}</code>` : '';
    return `<p><strong>${escaped(oneLine(block.heading))}</strong>${aside}</p>`;
  }
  // JupyterLab typesets what lies between dollar signs, except inside <pre> and <code>.
  if ('text' in block)
    return `<pre style="white-space:pre-wrap;font-family:inherit">${escaped(visible(block.text))}</pre>`;
  const cell = (text: string) => `<td style="text-align:left"><code>${escaped(oneLine(text))}</code></td>`;
  const rows = block.rows.map((row) => `<tr>${row.map(cell).join('')}</tr>`);
  return `<table style="margin-left:0">${rows.join('')}</table>`;
}
