// Every npm script starts here, so that each one works in a fresh clone.
import { installPackages } from './lib/install.mjs';
import { say } from './lib/project.mjs';

const [name, ...args] = process.argv.slice(2);
try {
  installPackages();
  const { tasks } = await import('./lib/tasks.mjs');
  if (!(await tasks[name](args))) process.exitCode = 1;
} catch (error) {
  if (error.name !== 'UserError') throw error;
  say(error.message);
  process.exitCode = 1;
}
