import jupyter from '../../resources/jupyter/requirements.txt?raw';
import { cachedEnvironment } from '../../src/engine/python/environment';
import frontEnds from './requirements-lab.txt?raw';
import libraries from './requirements-ml.txt?raw';
import tools from './requirements.txt?raw';

// Straight to the stream, since a test runner holds back the console until a test ends.
const onProgress = (message: string) => void process.stderr.write(`${message}\n`);

let test: Promise<string> | undefined;
let lab: Promise<string> | undefined;
let ml: Promise<string> | undefined;

/** A Python with jupyter_server, ipykernel, pytest, ruff and mypy, and no ML library. */
export function testPython(): Promise<string> {
  return (test ??= cachedEnvironment({ name: 'test', requirements: jupyter + tools, onProgress }));
}

/** A Python with JupyterLab, Notebook 7 and ipykernel 6. */
export function labPython(): Promise<string> {
  return (lab ??= cachedEnvironment({ name: 'lab', requirements: frontEnds, onProgress }));
}

/** A Python with Jupyter, torch, transformers and the other libraries that write checkpoints. */
export function mlPython(): Promise<string> {
  const given = process.env.PICKLEMEND_ML_PYTHON;
  if (given) return Promise.resolve(given);
  return (ml ??= cachedEnvironment({ name: 'ml', requirements: jupyter + libraries, onProgress }));
}
