import { existsSync } from 'node:fs';
import { chromium } from 'playwright-core';

const SYSTEM_CHROMIUMS = ['/usr/bin/chromium', '/usr/bin/chromium-browser'];

/** Starts the Chromium named by PICKLEMEND_CHROMIUM, else Playwright's own, the system's, or Chrome. */
export async function launchBrowser() {
  const executablePath =
    process.env.PICKLEMEND_CHROMIUM || [chromium.executablePath(), ...SYSTEM_CHROMIUMS].find(existsSync);
  try {
    return await chromium.launch(executablePath ? { executablePath } : { channel: 'chrome' });
  } catch (cause) {
    throw new Error('No Chromium could be started; run `npx playwright-core install chromium`.', { cause });
  }
}
