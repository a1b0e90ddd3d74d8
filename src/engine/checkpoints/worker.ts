import { parentPort } from 'node:worker_threads';
import { createBirpc } from 'birpc';
import { openCheckpoint } from '../../core/checkpoint/open';
import { localDisk } from '../local-disk';

createBirpc(
  { open: async (path: string) => (await openCheckpoint(localDisk, path)).summary },
  {
    post: (message) => parentPort?.postMessage(message),
    on: (receive) => parentPort?.on('message', receive),
  },
);
