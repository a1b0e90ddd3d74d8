import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { CLI } from '../scripts/lib/project.mjs';
import { check, describe, node, race } from './timing.mjs';

const TRACEBACK =
  'Traceback (most recent call last):\n  File "run.py", line 1, in <module>\n    pickle.load(f)\nEOFError: Ran out of input\n';
const FILLERS = {
  'training lines': '2025-01-01 10:00:00,123 INFO epoch 3 step 100 loss 0.1234 lr 0.001\n',
  'nothing but tracebacks': TRACEBACK,
};

export default async function logs({ rounds }) {
  const folder = mkdtempSync(join(tmpdir(), 'picklemend-'));
  const held = [];
  try {
    for (const [title, filler] of Object.entries(FILLERS)) {
      const explain = (megabytes) => {
        const path = join(folder, `${megabytes}.log`);
        writeFileSync(path, filler.repeat((megabytes * 1e6) / filler.length) + TRACEBACK);
        return node(CLI, 'explain', path, '--json');
      };
      const { small, large } = race({ small: explain(5), large: explain(50) }, rounds);
      console.log(`explain, 50 MB of ${title}: ${describe(large)}`);
      held.push(check('time', large.seconds / small.seconds, 11, 'times 5 MB'));
    }
  } finally {
    rmSync(folder, { recursive: true });
  }
  return held.every(Boolean);
}
