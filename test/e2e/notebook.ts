import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { onTestFinished } from 'vitest';
import { openNotebook, startTestServer, writeNotebook } from '../support/jupyter';
import { expectText, openWorkbench } from './session';

export const CELLS = [
  "import pickle\nmodel = {'weights': [0.25, 0.5], 'encoders': {'past': [lambda year: (year - 1950) / 50]}}",
  "open('trainings.log', 'a').write('x')\nmodel['weights'].append(0.75)",
  "with open('model.pkl', 'wb') as file:\n    pickle.dump(model, file)\nprint('saved at last')",
];
export const FIX = { name: /^Fix and re-run/ };

export async function startNotebook(cells = CELLS) {
  const jupyter = await startTestServer();
  await writeNotebook(join(jupyter.root, 'train.ipynb'), cells);
  const client = await openNotebook(jupyter.server, 'train.ipynb');
  onTestFinished(async () => {
    client.dispose();
    await jupyter.close();
  });
  const firstCell = (): string =>
    [JSON.parse(readFileSync(join(jupyter.root, 'train.ipynb'), 'utf8')).cells[0].source].flat().join('');
  return { ...jupyter, client, firstCell };
}

export async function watchNotebook({ cells, initScript }: { cells?: string[]; initScript?: string } = {}) {
  const notebook = await startNotebook(cells);
  const session = await openWorkbench({ runtimeFolder: notebook.runtimeFolder, initScript });
  await session.sidebar.getByRole('button', { name: /train\.ipynb/ }).click();
  await expectText(session.view, 'Work in the notebook as usual');
  return { ...notebook, ...session };
}
