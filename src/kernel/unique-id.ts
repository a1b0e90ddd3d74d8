/** `crypto.randomUUID` is absent from a page served over plain http, as JupyterLab on a GPU box often is. */
export function uniqueId(): string {
  const words = crypto.getRandomValues(new Uint32Array(4));
  return Array.from(words, (word) => word.toString(16).padStart(8, '0')).join('');
}
