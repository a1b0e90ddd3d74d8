// Imports only Node's own modules: it runs before anything is installed.
import { spawnSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';

export const root = fileURLToPath(new URL('../..', import.meta.url));
export const CLI = join(root, 'out', 'main', 'cli.js');

export function say(message) {
  process.stderr.write(`${message}\n`);
}

/** Runs a program in the project's folder, and tells whether it succeeded. */
export function run(program, args, options = {}) {
  const { status, error } = spawnSync(program, args, { cwd: root, stdio: 'inherit', ...options });
  if (error) say(`${program} could not be started: ${error.message}`);
  return status === 0;
}

/** Runs a package's command through Node, since on Windows the ones in node_modules/.bin need a shell. */
export function runTool(packageName, command, args, options) {
  const folder = join(root, 'node_modules', packageName);
  const { bin } = JSON.parse(readFileSync(join(folder, 'package.json'), 'utf8'));
  return run(
    process.execPath,
    [join(folder, typeof bin === 'string' ? bin : bin[command]), ...args],
    options,
  );
}
