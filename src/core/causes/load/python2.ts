import type { LoadCase, Obstacle } from './obstacle';
import type { LoadPatch } from './patch';

export function python2(found: LoadCase): Obstacle[] {
  const isMet = found.facts.error?.name === 'UnicodeDecodeError' && !found.load.asText;
  const isAhead =
    found.file.python2Strings && found.file.tensorCount > 0 && !found.load.call?.includes('encoding');
  if (!found.file.python2Strings || !(isMet || isAhead) || /^(joblib|pandas)/.test(found.load.loader))
    return [];
  const way = {
    id: 'latin1',
    title: 'Read its strings as Latin-1',
    apply: (patch: LoadPatch) => patch.setKeyword('encoding', '"latin1"'),
  };
  const explanation =
    'Its strings have no encoding, and Python 3 reads them as ASCII. Latin-1 keeps every byte, so arrays and dates load as they were.';
  return [{ cause: 'python2', title: 'The file was written by Python 2', explanation, ways: [way] }];
}
