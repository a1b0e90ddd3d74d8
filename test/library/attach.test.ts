import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { attach } from '../../src';
import { openNotebook, startTestServer, writeNotebook } from '../support/jupyter';

test('attach hears a failed save, mends it and undoes that', async () => {
  const { server, root, runtimeFolder, close } = await startTestServer();
  onTestFinished(close);
  vi.stubEnv('JUPYTER_RUNTIME_DIR', runtimeFolder);
  await expect(attach()).rejects.toThrow('No Python notebook');
  await writeNotebook(join(root, 'train.ipynb'), [
    "import pickle\nmodel = {'scale': lambda x: 2 * x}",
    "with open('model.pkl', 'wb') as file:\n    pickle.dump(model, file)",
  ]);
  const user = await openNotebook(server, 'train.ipynb');
  onTestFinished(user.dispose);

  const onProblem = vi.fn();
  const notebook = await attach({ server: server.baseUrl, token: server.token, onProblem });
  onTestFinished(notebook.close);
  await user.runAll();
  await vi.waitFor(() => expect(onProblem).toHaveBeenCalled(), 60_000);
  const problem = (await notebook.problem())!;
  expect(String(problem)).toContain("model['scale']  written in cell 1, line 2");

  expect(await notebook.mend(problem)).toMatchObject({ outcome: 'fixed' });
  expect(existsSync(join(root, 'model.pkl'))).toBe(true);
  expect((await notebook.check('model')).diagnoses.map(({ cause }) => cause)).not.toContain('lambda');
  await notebook.undo();
  expect((await notebook.check('model')).diagnoses).toMatchObject([{ cause: 'lambda' }]);
});
