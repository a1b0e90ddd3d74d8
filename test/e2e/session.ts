import { once } from 'node:events';
import { createInterface } from 'node:readline';
import axe from 'axe-core';
import type { Browser, Locator, Page } from 'playwright-core';
import { afterAll, beforeAll, expect, onTestFinished } from 'vitest';
import { launchBrowser } from '../../scripts/lib/browser.mjs';
import { startCli } from '../support/cli';
import { temporaryFolder } from '../workbench/client';

export let browser: Browser;
beforeAll(async () => void (browser = await launchBrowser()));
afterAll(() => browser?.close());

interface SessionOptions {
  paths?: string[];
  /** Where servers are discovered. An empty folder by default. */
  runtimeFolder?: string;
  dataFolder?: string;
  env?: NodeJS.ProcessEnv;
  /** Runs in the page before its own scripts. */
  initScript?: string;
}

/** The built `serve` command with its page in a browser. Any console error, a CSP report too, fails the test. */
export async function openWorkbench(options: SessionOptions = {}) {
  const { paths = [], runtimeFolder = temporaryFolder(), dataFolder = temporaryFolder() } = options;
  const env = { JUPYTER_RUNTIME_DIR: runtimeFolder, PICKLEMEND_DATA_DIR: dataFolder, ...options.env };
  const cli = await startCli(['serve', '--no-open', ...paths], { env });
  const exited = once(cli, 'exit');
  const stop = async () => {
    cli.kill('SIGTERM');
    await exited;
  };
  const errors: string[] = [];
  cli.stderr.on('data', (text) => errors.push(text));
  const [line] = await Promise.race([once(createInterface(cli.stdout), 'line'), exited]);

  const context = await browser.newContext({
    viewport: { width: 1280, height: 800 },
    permissions: ['clipboard-read', 'clipboard-write'],
  });
  onTestFinished(async () => {
    await context.close();
    await stop();
    expect(errors).toEqual([]);
  });
  const page = await context.newPage();
  const frames: string[] = [];
  const requests: string[] = [];
  page.on('console', (message) => message.type() === 'error' && errors.push(message.text()));
  page.on('pageerror', (error) => errors.push(error.message));
  page.on('request', (request) => requests.push(request.url()));
  page.on('websocket', (socket) => socket.on('framereceived', ({ payload }) => frames.push(String(payload))));
  if (options.initScript) await page.addInitScript(options.initScript);
  await page.goto(/http\S+/.exec(line)![0]);
  await page.getByRole('navigation').waitFor();

  return {
    page,
    /** The tab in front. */
    view: page.locator('.view:not([inert])'),
    sidebar: page.getByRole('navigation'),
    frames,
    requests,
    dataFolder,
    stop,
  };
}

export async function expectText(locator: Locator, text: string | RegExp): Promise<void> {
  await expect
    .poll(async () => (await locator.allTextContents()).join('\n'), { timeout: 60_000 })
    .toMatch(text);
}

/** No serious or critical finding of axe, in either theme. */
export async function expectAccessible(page: Page): Promise<void> {
  await page.evaluate(axe.source);
  for (const colorScheme of ['dark', 'light'] as const) {
    await page.emulateMedia({ colorScheme });
    await page.locator(`html[data-theme=${colorScheme}]`).waitFor();
    const { violations } = await page.evaluate<axe.AxeResults>('axe.run()');
    const serious = violations.filter(({ impact }) => impact === 'serious' || impact === 'critical');
    expect(serious.flatMap(({ id, nodes }) => nodes.map(({ html }) => `${id}: ${html}`))).toEqual([]);
  }
}
