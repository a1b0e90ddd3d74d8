import type { ExampleEntry } from '../../contract/calls';
import { UserError } from '../../core/errors';
import type { RunningExample } from '../examples';
import type { Hub } from './hub';
import type { Notebooks } from './notebooks';
import type { Servers } from './servers';

/** The examples that run, each on a private Jupyter server of its own. */
export class Examples {
  private readonly running = new Map<string, RunningExample>();
  private closed = false;

  constructor(
    private readonly hub: Hub,
    private readonly servers: Servers,
    private readonly notebooks: Notebooks,
  ) {}

  async list(): Promise<ExampleEntry[]> {
    return (await import('../examples')).listExamples();
  }

  /** Gives the id of its notebook once its cells have run, up to the one that fails. */
  async start(id: string): Promise<string> {
    if (this.hub.state.startingExample) throw new UserError('An example is starting; wait for it.');
    const onProgress = (progress: string) => this.hub.update({ startingExample: { id, progress } });
    onProgress('Starting a private Jupyter server…');
    try {
      const example = await (await import('../examples')).startExample(id, { onProgress });
      const url = example.server.baseUrl;
      this.running.set(url, example);
      try {
        if (this.closed) throw new UserError('The workbench was closed.');
        await this.servers.add(example.server, 'example');
        const notebookId = await this.notebooks.watch(url, example.kernelId);
        onProgress(`Running the cells of ${example.notebookPath}…`);
        await example.run();
        return notebookId;
      } catch (error) {
        await this.notebooks.unwatchAll(url);
        this.servers.remove(url);
        await this.stop(url);
        throw error;
      }
    } finally {
      this.hub.update({ startingExample: null });
    }
  }

  async stop(serverUrl: string): Promise<void> {
    const example = this.running.get(serverUrl);
    this.running.delete(serverUrl);
    await example?.close();
  }

  async close(): Promise<void> {
    this.closed = true;
    await Promise.all([...this.running.keys()].map((url) => this.stop(url)));
  }
}
