import { Kind } from '../../pickle/graph';
import { textOf } from '../../pickle/scalars';
import { attributeOf, classNameOf, valueOf } from '../../pickle/shapes';
import type { Contents } from '../contents';

// A class's package, the field in which its instances carry a version, and the library's name.
const VERSION_FIELDS = [
  ['sklearn.', '_sklearn_version', 'scikit-learn'],
  ['transformers.', 'transformers_version', 'transformers'],
] as const;

export function versionText(library: string, version: unknown): string[] {
  return typeof version === 'string' && /^[\w.+-]{1,40}$/.test(version) ? [`${library} ${version}`] : [];
}

export function writersOf(
  { writers = [], streams }: Contents,
  globals: readonly string[],
  python2: boolean,
): string[] {
  const found = new Set(writers);
  const uses = (prefix: string) => globals.some((name) => name.startsWith(prefix));
  const fields = VERSION_FIELDS.filter(([prefix]) => uses(prefix));
  for (const { graph, nestedIn } of streams) {
    if (nestedIn) continue;
    for (const { root } of graph.pickles.slice(0, 5)) {
      const version = graph.kind(root) === Kind.Dict ? valueOf(graph, root, 'pytorch-lightning_version') : 0;
      for (const text of versionText('Lightning', textOf(graph, version))) found.add(text);
    }
    for (const [prefix, field, library] of fields) {
      for (const call of graph.nodesOf(Kind.Call)) {
        if (!classNameOf(graph, call)?.startsWith(prefix)) continue;
        const [text] = versionText(library, textOf(graph, attributeOf(graph, call, field)));
        if (text && found.add(text)) break;
      }
    }
  }
  if (uses('numpy._core.')) found.add('numpy 2');
  else if (uses('numpy.core.')) found.add('numpy 1');
  if (uses('pathlib._local.')) found.add('Python 3.13');
  if (python2) found.add('Python 2');
  return [...found];
}
