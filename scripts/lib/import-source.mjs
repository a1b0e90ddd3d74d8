import { join } from 'node:path';
import { runnerImport } from 'vite';
import { root } from './project.mjs';

/** Imports one of the project's TypeScript modules, which Node 20 can't do by itself. */
export async function importSource(path) {
  return (await runnerImport(join(root, path), { root, logLevel: 'error' })).module;
}
