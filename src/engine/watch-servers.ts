import { join, resolve } from 'node:path';
import { setTimeout as delay } from 'node:timers/promises';
import { messageOf, UsageError, UserError } from '../core/errors';
import type { JupyterServer, KernelState, MendResult, Problem } from '../kernel/problem';
import { isPython, listNotebooks, type RunningNotebook } from '../kernel/server';
import { backupFolder } from './data-folder';
import { discoverServers } from './jupyter/discover';
import { logIn } from './jupyter/log-in';
import { parseServerUrl } from './jupyter/server-url';
import { WatchedNotebook } from './watch-notebook';

export interface WatchServersOptions {
  /** An address as a person pastes it. By default, every server of this user's on this machine. */
  server?: string;
  /** A token or a password, for a server whose address has none. */
  secret?: string;
  /** By default, every Python notebook that runs. */
  notebook?: string;
  /** Applies `safe` fixes. */
  fix?: boolean;
  signal: AbortSignal;
  onStatus(message: string): void;
  onProblem(notebook: string, problem: Problem): void;
  onResult(notebook: string, result: MendResult): void;
}

type Server = JupyterServer & { root?: string };

const LOOK_EVERY_MS = 2000;
/** A cell that needs more than this is going round in circles. */
const MOST_FIXES_IN_A_CELL = 25;
const TROUBLES: Partial<Record<KernelState, string>> = {
  restarting: 'the kernel is restarting',
  disconnected: 'the connection was lost; trying again',
  dead: 'the kernel has ended; waiting for a new one',
};

/** Watches notebooks as they come and go, until the signal aborts. Rejects where there is nothing to start on. */
export async function watchServers(options: WatchServersOptions): Promise<void> {
  const address = options.server === undefined ? undefined : parseServerUrl(options.server);
  const given = address && (await reach(address, options.secret));
  const wanted = options.notebook ?? address?.notebookPath;
  const watched = new Map<string, WatchedNotebook>();

  async function look(isFirst: boolean): Promise<void> {
    const found = await discoverServers();
    // A server on this machine that was started again has a new token.
    const again = found.find(({ baseUrl, token }) => baseUrl === given?.baseUrl && token);
    const servers: Server[] = given ? [again ?? given] : found;
    if (isFirst && servers.length === 0)
      throw new UserError('No Jupyter server runs on this machine; start one, or give --server.');
    const lists = servers.map(async (server) => {
      const entered = server.token || server.headers ? server : await enter(server);
      return (await listNotebooks(entered)).map((notebook) => ({ server: entered, notebook }));
    });
    const running = (await Promise.allSettled(lists))
      .flatMap((list) => {
        if (list.status === 'fulfilled') return list.value;
        if (isFirst && servers.length === 1) throw list.reason;
        if (isFirst) options.onStatus(messageOf(list.reason));
        return [];
      })
      .filter(({ server, notebook }) => wanted === undefined || isNamed(wanted, server, notebook));
    if (isFirst) checkStart(running.map(({ notebook }) => notebook));
    for (const { server, notebook } of running) {
      const { kernelId } = notebook;
      if (isPython(notebook) && !watched.has(kernelId) && !options.signal.aborted)
        watched.set(kernelId, follow(server, notebook, options));
    }
  }

  const logins = new Map<string, Promise<JupyterServer>>();
  async function enter(server: Server): Promise<Server> {
    const { baseUrl } = server;
    if (!logins.has(baseUrl)) logins.set(baseUrl, logIn({ baseUrl, token: options.secret ?? '' }));
    return { ...server, ...(await logins.get(baseUrl)) };
  }

  function checkStart(notebooks: RunningNotebook[]): void {
    if (wanted !== undefined && notebooks.length === 0)
      throw new UsageError(`No notebook ${wanted} has a running kernel; open it in Jupyter first.`);
    for (const { path, language } of notebooks.filter((notebook) => !isPython(notebook))) {
      const message = `${path} runs ${language}, and Picklemend mends only Python.`;
      if (wanted !== undefined) throw new UsageError(message);
      options.onStatus(message);
    }
    if (notebooks.length === 0) options.onStatus('Waiting for a notebook to be opened');
  }

  try {
    for (let isFirst = true; !options.signal.aborted; isFirst = false) {
      await look(isFirst);
      await delay(LOOK_EVERY_MS, undefined, { signal: options.signal }).catch(() => undefined);
    }
  } finally {
    for (const notebook of watched.values()) notebook.dispose();
  }
}

async function reach({ baseUrl, token }: JupyterServer, secret: string | undefined): Promise<JupyterServer> {
  const found = (await discoverServers()).find((server) => server.baseUrl === baseUrl);
  return logIn({ baseUrl, token: token || secret || found?.token || '' });
}

/** By its path on the server, by the end of that, or by its path on this machine. */
function isNamed(wanted: string, { root }: Server, { path }: RunningNotebook): boolean {
  const onServer = wanted.replaceAll('\\', '/').replace(/^\.?\//, '');
  return `/${path}`.endsWith(`/${onServer}`) || (root !== undefined && join(root, path) === resolve(wanted));
}

function follow(server: JupyterServer, { kernelId, path }: RunningNotebook, options: WatchServersOptions) {
  const say = (message: string) => options.signal.aborted || options.onStatus(`${path}: ${message}`);
  let isTroubled = false;
  const notebook: WatchedNotebook = new WatchedNotebook({
    server,
    kernelId,
    notebookPath: path,
    backupFolder: backupFolder(),
    onProblem: (problem) => void handle(problem).catch((error: unknown) => say(messageOf(error))),
    onError: (error) => say(messageOf(error)),
    onState(state) {
      const trouble = TROUBLES[state];
      if (trouble ?? isTroubled) say(trouble ?? 'watching again');
      isTroubled = trouble !== undefined;
    },
  });

  async function handle(first: Problem): Promise<void> {
    let problem: Problem | undefined = first;
    for (let count = 0; problem?.diagnoses.length && count < MOST_FIXES_IN_A_CELL; count++) {
      options.onProblem(path, problem);
      const fix = problem.diagnoses.flatMap(({ fixes }) => fixes).find(({ grade }) => grade === 'safe');
      if (!options.fix || !fix) return;
      if ((await notebook.whereabouts()).place === 'maybe-open')
        say("it may be open in an editor, which won't see the patch; reload it there before you save");
      const result: MendResult = await notebook.mend(problem.id, fix.id).catch((error: unknown) => {
        return { outcome: 'failed', message: messageOf(error), proofs: [], created: [], notes: [] };
      });
      options.onResult(path, result);
      problem = result.next;
    }
  }

  say('attaching, which waits for a running cell');
  notebook.start().then(
    () => say('watching'),
    (error: unknown) => say(messageOf(error)),
  );
  return notebook;
}
