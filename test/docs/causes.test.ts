import { expect, it } from 'vitest';
import { CAUSES } from '../../src/core/causes/catalog';

it('docs/causes.md says what the catalog says', async () => {
  const rows = Object.entries(CAUSES).map(
    ([id, { meaning, safe = '', otherwise = '' }]) => `| \`${id}\` | ${meaning} | ${safe} | ${otherwise} |`,
  );
  const page = [
    '# Causes and fixes',
    '',
    '<!-- Made from src/core/causes/catalog.ts by `npm test -- test/docs --update`. -->',
    '',
    'Each diagnosis has one of these ids as its `cause`. The fixes are those for a live notebook; see [Mending a notebook](mending.md)',
    'for how they are applied and [Repairing a file](repair.md) for what can be done with no Python.',
    '',
    '| Cause | Meaning | Safe fix | Otherwise |',
    '|---|---|---|---|',
    ...rows,
    '',
  ];
  await expect(page.join('\n')).toMatchFileSnapshot('../../docs/causes.md');
});
