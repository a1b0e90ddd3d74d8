import { openCheckpoint } from '../core/checkpoint/open';
import { describeSummary } from '../core/checkpoint/summary';
import { listTensors } from '../core/checkpoint/tensors/list';
import { factsOf } from '../core/checkpoint/tensors/tensor';
import { walk } from '../core/checkpoint/values/walk';
import { localDisk } from '../engine/local-disk';
import { printable } from './terminal';

export async function inspect(path: string, options: { json?: boolean; summary?: boolean }): Promise<void> {
  const checkpoint = await openCheckpoint(localDisk, path);
  try {
    const { summary, contents } = checkpoint;
    process.exitCode = summary.complete ? 0 : 1;
    if (options.json) {
      const tensors = options.summary
        ? undefined
        : listTensors(contents).map((named) => ({ path: named.path, ...factsOf(named.tensor) }));
      console.log(JSON.stringify({ ...summary, tensors }));
      return;
    }
    const lines = [
      describeSummary(summary),
      ...summary.diagnoses.map(({ title, explanation }) => `${title}. ${explanation}`),
    ];
    for (const { value, depth, via } of options.summary ? [] : walk(contents.root)) {
      if (
        lines.push(`${'  '.repeat(depth)}${via?.child.label ?? ''}  ${value.type}  ${value.preview()}`) > 200
      )
        break;
    }
    console.log(printable(lines.join('\n')));
  } finally {
    await checkpoint.close();
  }
}
