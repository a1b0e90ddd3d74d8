import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { FIX, watchNotebook } from './notebook';
import { runPython } from './python';
import { expectAccessible, expectText } from './session';

test('a load with two obstacles has one fix that says its cost, and a cut file has none', async () => {
  const load = (name: string) =>
    `import pickle\nwith open('${name}', 'rb') as file:\n    value = pickle.load(file)`;
  const { page, view, client, root } = await watchNotebook({ cells: [load('two.pkl'), load('cut.pkl')] });
  writeFileSync(join(root, 'gone.py'), 'class Scaler: pass');
  await runPython(
    `import gone, os, pickle, shutil
class Net: pass
data = pickle.dumps({'net': Net(), 'scaler': gone.Scaler(), 'notes': 'x' * 999})
open('two.pkl', 'wb').write(data)
open('cut.pkl', 'wb').write(pickle.dumps(['x' * 999])[:500])
os.remove('gone.py')`,
    root,
  );
  await client.runCell(0);
  const fix = view.getByRole('region', { name: 'The fix' });
  await expectText(view.locator('.diagnosis'), /\n.*Also: /);
  await expectText(fix, /Your choice.*methods/);
  await expectAccessible(page);
  await fix.getByRole('button', { name: /^Apply and re-run/ }).click();
  await expectText(view.locator('.page-head'), 'Fixed');
  await view.getByRole('button', { name: 'Look inside' }).click();
  await expectText(view.getByRole('tree'), 'gone.Scaler');

  await client.runCell(1);
  await expectText(view, 'No fix can be applied for you');
  expect(await view.getByRole('button', { name: /and re-run/ }).count()).toBe(0);
});

test("a fix leads to the cell's next error, can be interrupted, and says why it failed", async () => {
  const save = (name: string) => `pickle.dump(${name}, open('${name}.pkl', 'wb'))`;
  const { page, view, client } = await watchNotebook({
    cells: [
      "import pickle, time\nfirst = {'f': lambda x: x}\nsecond = {'g': lambda x: -x}\nthird = [lambda: 3]",
      `${save('first')}\n${save('second')}\nprint('training on', flush=True)\ntime.sleep(600)`,
      save('third'),
    ],
  });
  const result = view.getByRole('region', { name: 'Result of the fix' });
  await client.runCell(0);
  await client.runCell(1);
  await view.getByRole('button', FIX).click();
  const next = result.locator('.notice', { hasText: 'The rest of the cell met another error' });
  await next.waitFor();
  await next.getByRole('button').click();
  await expectText(view.locator('.finding'), /^second/);

  await view.getByRole('button', FIX).click();
  await expectText(view.getByRole('log'), 'training on');
  await result.getByRole('button', { name: 'Interrupt' }).click();
  await expectText(result, /was interrupted|KeyboardInterrupt/);

  await client.runCell(2);
  await expectText(view.locator('.finding'), /^third/);
  await view.locator('.line-insert').first().waitFor();
  await view.locator('.editor.modified .view-line', { hasText: 'second' }).last().click();
  await page.keyboard.press('ControlOrMeta+End');
  await page.keyboard.type(' = = 1');
  await view.getByText('Edited by you').waitFor();
  await view.getByRole('button', FIX).click();
  await expectText(view.locator('.page-head'), 'Fix failed');
  await expectText(result, /syntax|Python/i);
  await expectAccessible(page);
  await view.getByRole('button', { name: 'Reset' }).click();
  await view.getByRole('button', FIX).click();
  await expectText(view.locator('.page-head'), 'Fixed');
});
