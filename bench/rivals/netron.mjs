// Netron's reader from its PyPI package, with no window: netron.mjs PACKAGE_FOLDER FILE
import { readFileSync, statSync } from 'node:fs';
import { basename, join } from 'node:path';
import { pathToFileURL } from 'node:url';

const [folder, path] = process.argv.slice(2);
const load = (name) => import(pathToFileURL(join(folder, `${name}.js`)).href);
const [{ ModelFactoryService }, { FileStream }] = await Promise.all([load('view'), load('node')]);

const host = {
  require: load,
  asset: async (name) => readFileSync(join(folder, name), 'utf8'),
  event() {},
  exception() {},
  error() {},
};
const { size, mtimeMs } = statSync(path);
const service = new ModelFactoryService(host);
await service.import?.();
await service.open({ ...host, identifier: basename(path), stream: new FileStream(path, 0, size, mtimeMs) });
