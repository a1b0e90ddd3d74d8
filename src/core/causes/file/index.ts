import type { FileFacts } from '../../checkpoint/summarise';
import type { Diagnosis } from '../diagnosis';
import { notACheckpoint, textMode, truncated } from './damage';
import {
  device,
  keyPrefix,
  mainClasses,
  movedNames,
  python2,
  specialTokens,
  weightsOnly,
  wrongLayout,
} from './loading';
import { withRepair } from './repairs';

type FileCause = (file: FileFacts) => Diagnosis[];

const DAMAGE: FileCause[] = [notACheckpoint, textMode, truncated];

/** In the order in which a load would meet them. */
const OBSTACLES: FileCause[] = [
  wrongLayout,
  weightsOnly,
  mainClasses,
  movedNames,
  python2,
  device,
  keyPrefix,
];

/** What a file alone shows, with no traceback and no kernel. What would stop a whole copy is left out of a damaged one. */
export function diagnoseFile(file: FileFacts): Diagnosis[] {
  return [...(file.complete ? OBSTACLES : DAMAGE), specialTokens]
    .flatMap((cause) => cause(file))
    .map((diagnosis) => withRepair(diagnosis, file));
}
