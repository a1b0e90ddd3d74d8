import { Op } from '../pickle/opcodes';
import type { Contents } from './contents';
import { stateDictsOf, topLevelOf } from './facts/layout';
import { weightsOnlyFacts } from './facts/weights-only';
import { writersOf } from './facts/writers';
import { importsOf, safetyOf } from './safety/scan';
import type { CheckpointSummary } from './summary';
import { countParameters } from './tensors/tensor';

export type FileFacts = Omit<CheckpointSummary, 'diagnoses'>;

const PYTHON2_STRINGS = [Op.STRING, Op.BINSTRING, Op.SHORT_BINSTRING];

export function summarise(contents: Contents, size: number): FileFacts {
  const { format, damage, tensors, streams, root } = contents;
  const imports = importsOf(streams);
  const globals = imports.map((facts) => facts.name).sort();
  const python2Strings = streams.some(({ graph }) => PYTHON2_STRINGS.some((code) => graph.opcodesSeen[code]));
  // A bare storage, as in a random generator's state, needs its device as much as a tensor does.
  const devices = new Set<string>();
  for (const tensor of tensors) devices.add(tensor.device);
  for (const stream of streams) for (const storage of stream.storages.values()) devices.add(storage.device);
  const pickles = streams[0]?.graph.pickles ?? [];
  return {
    format,
    size,
    complete: damage === null,
    damage,
    tensorCount: tensors.length,
    parameters: countParameters(tensors),
    devices: [...devices].sort(),
    globals,
    imports,
    safety: safetyOf(contents, imports),
    weightsOnly: weightsOnlyFacts(contents, imports),
    nestedStorages: streams.some((stream) => stream.nestedIn && stream.storages.size > 0),
    protocol:
      pickles.length > 0 ? pickles.reduce((highest, span) => Math.max(highest, span.protocol), 0) : null,
    python2Strings,
    topLevel: topLevelOf(root),
    stateDicts: tensors.length > 0 ? stateDictsOf(root) : [],
    compression: contents.compression ?? null,
    foreign: contents.foreign ?? null,
    folder: contents.folder ?? null,
    tokenizer: contents.tokenizer ?? null,
    misplaced: contents.misplaced ?? null,
    writers: writersOf(contents, globals, python2Strings),
    crlf: streams.some(({ graph }) => graph.crlf),
  };
}
