import { Refusal } from '../../python/draft';
import { argumentsOf } from '../../python/syntax';
import { neededLoader } from './loaders';
import { fromFile, type LoadCase, type Obstacle } from './obstacle';
import type { LoadPatch } from './patch';

export function textMode(found: LoadCase): Obstacle[] {
  const { load, file } = found;
  if (file.crlf) {
    const apply = (patch: LoadPatch) =>
      patch.replaceCall(
        `${patch.use('pickle')}.loads`,
        `${patch.use('pathlib', 'Path')}(${patch.path}).read_bytes().replace(b"\\r\\n", b"\\n")`,
      );
    const cost = load.restricted
      ? '`pickle.loads` runs whatever the file names, which the failing call would not.'
      : undefined;
    return fromFile(found, 'text-mode', [
      { id: 'restore-line-ends', title: 'Put its line ends back while loading', cost, apply },
    ]);
  }
  // Where the opener is replaced for another reason, that mends the mode too.
  if (!load.asText || neededLoader(found) || file.compression) return [];
  const apply = (patch: LoadPatch) => {
    const { opener } = patch;
    if (!opener) throw new Refusal("the line that opens the file can't be found");
    const path = argumentsOf(opener)[0]?.text.endsWith(patch.path) ? `${patch.path}, ` : '';
    patch.draft.replace(patch.statement.unit, opener.field('arguments')!, `(${path}"rb")`);
  };
  const explanation = 'A pickle is bytes, so its file must be opened with `"rb"`.';
  return [
    {
      cause: 'text-mode',
      title: 'The file was opened for text',
      explanation,
      ways: [{ id: 'open-binary', title: 'Open the file in binary mode', apply }],
    },
  ];
}
