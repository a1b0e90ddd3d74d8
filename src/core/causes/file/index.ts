import type { FileFacts } from '../../checkpoint/summarise';
import type { Diagnosis } from '../diagnosis';
import { notACheckpoint, textMode, truncated } from './damage';

/** What a file alone shows, with no traceback and no kernel. The worst comes first. */
const FILE_CAUSES: ((file: FileFacts) => Diagnosis[])[] = [notACheckpoint, textMode, truncated];

export function diagnoseFile(file: FileFacts): Diagnosis[] {
  return FILE_CAUSES.flatMap((cause) => cause(file));
}
