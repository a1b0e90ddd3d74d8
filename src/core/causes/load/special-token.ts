import { pythonString } from '../../python/syntax';
import { fromFile, type LoadCase, type Obstacle } from './obstacle';
import type { LoadPatch } from './patch';

export function specialToken(found: LoadCase): Obstacle[] {
  const { call, tokenizerClass } = found.load;
  const wrong = found.file.tokenizer?.missing ?? [];
  const isNeeded = (name: string) => ['unk_token', 'bos_token', 'eos_token'].includes(name);
  const hasGap = wrong.some(({ name, replacement }) => replacement === null && isNeeded(name));
  const tokens = wrong.map(
    ({ name, replacement }) => [name, replacement === null ? 'None' : pythonString(replacement)] as const,
  );
  const apply = (patch: LoadPatch) => {
    if (call !== null)
      return tokens.forEach(([name, token]) => patch.setKeyword(patch.checkedName(name), token));
    const cls = patch.use('transformers', tokenizerClass!);
    const keywords = tokens.map(([name, token]) => `${patch.checkedName(name)}=${token}`).join(', ');
    const loader = `${patch.use('functools', 'partial')}(${cls}.from_pretrained, ${keywords})`;
    patch.within(`${patch.use('unittest', 'mock')}.patch.object`, [cls, '"from_pretrained"', loader]);
  };
  const way = hasGap
    ? {
        id: 'no-tokens',
        title: 'Load it without those tokens',
        cost: 'Their ids become `None`, which code that uses them may not expect.',
        apply,
      }
    : { id: 'pass-tokens', title: "Pass the vocabulary's own special tokens", apply };
  return fromFile(found, 'special-token', [way]);
}
