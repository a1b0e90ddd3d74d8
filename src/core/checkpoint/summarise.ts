import type { Contents } from './contents';
import type { CheckpointSummary } from './summary';
import { countParameters } from './tensors/tensor';

export type FileFacts = Omit<CheckpointSummary, 'diagnoses'>;

export function summarise(contents: Contents, size: number): FileFacts {
  const { format, damage, tensors, streams } = contents;
  const globals = new Set<string>();
  for (const { graph } of streams) for (const name of graph.globals.values()) globals.add(name.dotted);
  return {
    format,
    size,
    complete: damage === null,
    damage,
    tensorCount: tensors.length,
    parameters: countParameters(tensors),
    devices: [...new Set(tensors.map((tensor) => tensor.device))].sort(),
    globals: [...globals].sort(),
    compression: contents.compression ?? null,
    foreign: contents.foreign ?? null,
    folder: contents.folder ?? null,
    tokenizer: contents.tokenizer ?? null,
    writers: contents.writers ?? [],
    crlf: streams.some(({ graph }) => graph.crlf),
  };
}
