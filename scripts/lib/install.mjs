import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { root, run, say } from './project.mjs';

function readJson(...path) {
  const file = join(root, ...path);
  return existsSync(file) ? JSON.parse(readFileSync(file, 'utf8')) : undefined;
}

function matchesLockFile() {
  // npm writes this record last, so an interrupted install has none.
  const installed = readJson('node_modules', '.package-lock.json')?.packages ?? {};
  return Object.entries(readJson('package-lock.json').packages).every(
    ([path, wanted]) => path === '' || wanted.optional || installed[path]?.version === wanted.version,
  );
}

function stop(message) {
  throw Object.assign(new Error(message), { name: 'UserError' });
}

export function installPackages() {
  const [major, minor] = process.versions.node.split('.').map(Number);
  if (major < 20 || (major === 20 && minor < 19)) {
    stop(`Picklemend needs Node 20.19 or later, and this is ${process.version}; install a newer one.`);
  }
  if (matchesLockFile()) return;

  say('Installing npm packages');
  // No package needs its install script: tree-sitter-python's would compile C, and only its wasm is used.
  const args = ['ci', '--include=dev', '--ignore-scripts', '--no-audit', '--no-fund', '--loglevel=error'];
  // `npm install -g` from a git URL hands its own setting down to this script.
  args.push('--global=false', '--location=project');
  const npm = process.env.npm_execpath;
  const options = { stdio: ['ignore', 2, 2] };
  const installed = npm?.endsWith('npm-cli.js')
    ? run(process.execPath, [npm, ...args], options)
    : run(['npm', ...args].join(' '), [], { ...options, shell: true });
  if (!installed) stop("npm couldn't install the packages; its message above says why.");
}
