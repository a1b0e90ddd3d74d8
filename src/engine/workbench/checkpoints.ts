import { randomUUID } from 'node:crypto';
import type { CheckpointEntry } from '../../contract/state';
import type { Disk } from '../../core/disk';
import { messageOf, UserError } from '../../core/errors';
import { lendDisk } from '../checkpoints/lent-disk';
import { WorkerCheckpoint } from '../checkpoints/worker-checkpoint';
// oxlint-disable-next-line import/default
import startWorker from '../checkpoints/worker?nodeWorker';
import { absolutePath } from './folders';
import type { Hub } from './hub';
import type { SavedList } from './saved-list';

const MOST_RECENT = 12;

/** The files that are open in the workbench, each in its own worker. */
export class OpenCheckpoints {
  private readonly readers = new Map<string, { opened?: WorkerCheckpoint; stop(): Promise<unknown> }>();
  /** Files on other machines, by the name that stands for their path here. */
  private readonly elsewhere = new Map<string, { disk: Disk; path: string }>();

  constructor(
    private readonly hub: Hub,
    private readonly recent: SavedList<string>,
    private readonly onOpened?: (path: string) => void,
  ) {}

  /** Never rejects: a file that can't be opened says why in its tab. */
  async open(typedPaths: string[]): Promise<void> {
    const paths = [
      ...new Set(typedPaths.map((path) => (this.elsewhere.has(path) ? path : absolutePath(path)))),
    ];
    await Promise.all(
      paths.map((path) => {
        const reading = this.read(path);
        this.hub.tell('showCheckpoint', { path });
        return reading;
      }),
    );
  }

  /** Gives the name under which `open` and `read` find a file on another machine's disk. */
  addRemote(host: string, path: string, disk: Disk): string {
    const name = `${host}:${/^[\\/]/.test(path) ? '' : './'}${path}`;
    this.elsewhere.set(name, { disk, path });
    return name;
  }

  /** Reads the file, afresh if it is open, and leaves the page on its present tab. */
  async read(path: string): Promise<void> {
    const entry: CheckpointEntry = { id: randomUUID(), path, summary: null, failure: null };
    const earlier = this.entries.find((other) => other.path === path);
    if (earlier) void this.stop(earlier.id);
    this.replace(earlier?.id, entry);

    const remote = this.elsewhere.get(path);
    const port = remote && lendDisk(remote.disk);
    const worker = startWorker(port ? { workerData: port, transferList: [port] } : {});
    this.readers.set(entry.id, { stop: () => worker.terminate() });
    try {
      const opened = await WorkerCheckpoint.open(remote?.path ?? path, worker);
      if (!this.readers.has(entry.id)) return await opened.close();
      this.readers.set(entry.id, { opened, stop: () => opened.close() });
      this.replace(entry.id, { ...entry, summary: opened.summary });
      if (remote) return;
      this.changeRecent((paths) => [path, ...paths.filter((other) => other !== path)].slice(0, MOST_RECENT));
      this.onOpened?.(path);
    } catch (error) {
      if (this.readers.has(entry.id)) this.replace(entry.id, { ...entry, failure: messageOf(error) });
    }
  }

  async reload(id: string): Promise<void> {
    const entry = this.entries.find((other) => other.id === id);
    if (entry) await this.read(entry.path);
  }

  get(id: string): WorkerCheckpoint {
    const opened = this.readers.get(id)?.opened;
    if (!opened) throw new UserError('That checkpoint is no longer open; open it again.');
    return opened;
  }

  /** Also cancels a file that is still opening. */
  async close(id: string): Promise<void> {
    this.hub.update({ checkpoints: this.entries.filter((entry) => entry.id !== id) });
    await this.stop(id);
  }

  async closeAll(): Promise<void> {
    await Promise.all([...this.readers.keys()].map((id) => this.stop(id)));
    await this.recent.settled();
  }

  changeRecent(update: (paths: string[]) => string[]): void {
    this.hub.update({ recent: update(this.hub.state.recent) });
    this.recent.change(update);
  }

  private get entries(): CheckpointEntry[] {
    return this.hub.state.checkpoints;
  }

  private replace(id: string | undefined, entry: CheckpointEntry): void {
    const checkpoints = id
      ? this.entries.map((other) => (other.id === id ? entry : other))
      : [...this.entries, entry];
    this.hub.update({ checkpoints });
  }

  private async stop(id: string): Promise<void> {
    const reader = this.readers.get(id);
    this.readers.delete(id);
    await reader?.stop();
  }
}
