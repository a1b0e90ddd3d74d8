import { parentPort } from 'node:worker_threads';
import { createBirpc } from 'birpc';
import { openCheckpoint } from '../../core/checkpoint/open';
import { Tree } from '../../core/checkpoint/tree/tree';
import { localDisk } from '../local-disk';
import type { CheckpointCalls } from './calls';

let tree: Tree;

const calls: CheckpointCalls = {
  async open(path) {
    const { summary, contents } = await openCheckpoint(localDisk, path);
    tree = new Tree(contents.root);
    return summary;
  },
  rows: (start, count) => tree.rows(start, count),
  setExpanded: (rowId, expanded) => tree.setExpanded(rowId, expanded),
  details: (rowId) => tree.details(rowId),
};

createBirpc(calls, {
  post: (message) => parentPort?.postMessage(message),
  on: (receive) => parentPort?.on('message', receive),
});
