import { UserError } from '../../errors';
import type { TokenizerFacts } from '../summary';
import { member, parseTreeOf, withTexts } from './json-text';
import type { Tally } from './request';

/** One of a tokenizer's config files, with every token that the vocabulary lacks replaced. */
export function withSpecialTokens(
  file: string,
  text: string,
  { missing, vocabularyFile }: TokenizerFacts,
  tally: Tally,
): string {
  const root = parseTreeOf(text);
  const wrong = missing.filter(({ files }) => files.includes(file));
  return withTexts(
    text,
    wrong.map(({ name, token, replacement }) => {
      if (replacement === null) {
        throw new UserError(
          `${vocabularyFile} has no usual token for ${name}; set it by hand in ${file}, or to null.`,
        );
      }
      tally.note('token', `${name} ${JSON.stringify(token)}`, JSON.stringify(replacement));
      const value = member(root, name)!;
      return [member(value, 'content') ?? value, replacement];
    }),
  );
}
