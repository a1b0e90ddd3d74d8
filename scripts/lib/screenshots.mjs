import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { copyFileSync, mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { launchBrowser } from './browser.mjs';
import { importSource } from './import-source.mjs';
import { CLI, root, run, say } from './project.mjs';

const EXAMPLE = join(root, 'resources', 'examples', 'lambda-feature', 'forecaster.ipynb');
const CHECKPOINT = join(root, 'test', 'fixtures', 'checkpoints', 'training.pt');

/** Makes the docs' images from the built workbench, with no history and none of the user's servers. */
export async function takeScreenshots() {
  const browser = await launchBrowser();
  const folder = mkdtempSync(join(tmpdir(), 'run-'));
  const env = { ...process.env, PICKLEMEND_DATA_DIR: folder, JUPYTER_RUNTIME_DIR: folder };
  const serve = spawn(process.execPath, [CLI, 'serve', '--no-open', '--json'], {
    env,
    stdio: ['ignore', 'pipe', 2],
  });
  const exited = once(serve, 'exit');
  try {
    const [line] = await Promise.race([once(createInterface(serve.stdout), 'line'), exited]);
    const page = await browser.newPage({ viewport: { width: 1280, height: 760 }, deviceScaleFactor: 1.5 });
    await page.goto(JSON.parse(line).url);
    await showProblem(page);
    await save(page, 'problem.png');
    copyFileSync(CHECKPOINT, join(folder, 'last.pt'));
    await showCheckpoint(page, join(folder, 'last.pt'));
    await save(page, 'checkpoint.png');
    await showExtension(browser);
    return true;
  } finally {
    await browser.close();
    serve.kill();
    await exited;
    rmSync(folder, { recursive: true, force: true });
  }
}

async function showProblem(page) {
  await page.getByRole('region', { name: 'Try an example' }).getByRole('button').first().click();
  // The first run may have to install Jupyter.
  await page.locator('.line-insert').first().waitFor({ timeout: 600_000 });
}

async function showCheckpoint(page, path) {
  await page.emulateMedia({ colorScheme: 'dark' });
  await page.keyboard.press('ControlOrMeta+o');
  await page.getByRole('combobox').fill(path);
  await page.keyboard.press('Enter');
  for (const name of [/^config/, /^args/, /^model/]) await page.getByRole('treeitem', { name }).click();
  await page
    .getByRole('treeitem', { name: /float32/ })
    .first()
    .click();
  await page.getByText('Element type').waitFor();
}

async function showExtension(browser) {
  const lab = await (await importSource('test/support/users-server.ts')).startLab();
  try {
    run(process.execPath, [CLI, 'lab', 'install'], { env: { ...process.env, ...lab.env }, stdio: 'ignore' });
    copyFileSync(EXAMPLE, join(lab.root, 'forecaster.ipynb'));
    const page = await browser.newPage({ viewport: { width: 1280, height: 760 }, deviceScaleFactor: 1.5 });
    await page.goto(`${lab.server.baseUrl}lab/tree/forecaster.ipynb?token=${lab.server.token}`);
    await page.locator('.jp-Notebook-ExecutionIndicator[data-status=idle]').waitFor();
    await page.keyboard.press('ControlOrMeta+b');
    await page.getByRole('menuitem', { name: 'Run', exact: true }).click();
    await page.locator('.lm-Menu').getByText('Run All Cells', { exact: true }).click();
    const card = page.getByRole('region', { name: 'Picklemend' });
    await card.evaluate((node) => node.scrollIntoView({ block: 'end' }), undefined, { timeout: 120_000 });
    await save(page, 'jupyterlab.png');
  } finally {
    await lab.close();
  }
}

async function save(page, name) {
  await page.mouse.move(0, 0);
  // Monaco colours its text a moment after it draws it.
  await page.waitForTimeout(1000);
  await page.screenshot({ path: join(root, 'docs', 'images', name) });
  say(`Wrote docs/images/${name}`);
}
