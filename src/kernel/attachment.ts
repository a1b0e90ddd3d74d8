import { KernelMessage, type Kernel } from '@jupyterlab/services';
import { z } from 'zod';
import { failureFacts } from '../core/causes/evidence';
import { diagnoseMainDependence } from '../core/causes/save/diagnose';
import { openCheckpoint } from '../core/checkpoint/open';
import type { Disk } from '../core/disk';
import { UserError } from '../core/errors';
import { caseFile, openCase, projectOf, type CaseFile } from './case-file';
import { KernelChannel } from './channel';
import { kernelDisk } from './kernel-disk';
import { Mend } from './mend';
import type { NotebookStore } from './notebook-store';
import { Plugin } from './plugin';
import type { KernelState, MendOptions, MendResult, Problem } from './problem';

export interface AttachmentEvents {
  /** For every error of another client's cell, and for one that stood before attaching. */
  onProblem?(problem: Problem): void;
  onState?(state: KernelState): void;
  /** For what goes wrong while no call is waiting. */
  onError?(error: unknown): void;
}

/** The plugin keeps as many. */
const MOST_CASES = 3;

/** Watches one Python kernel for errors, and mends them. The connection stays its caller's. */
export class Attachment {
  readonly disk: Disk;
  private readonly channel: KernelChannel;
  private readonly plugin: Plugin;
  private readonly cases = new Map<string, CaseFile>();
  private readonly failedRequests = new Set<string>();
  private queue: Promise<unknown> = Promise.resolve();
  private lastMend: Mend | undefined;
  private isDisposed = false;

  constructor(
    private readonly kernel: Kernel.IKernelConnection,
    private readonly store: NotebookStore,
    private readonly events: AttachmentEvents,
  ) {
    this.channel = new KernelChannel(kernel);
    this.plugin = new Plugin(this.channel);
    this.disk = kernelDisk(this.plugin);
    kernel.iopubMessage.connect(this.onMessage, this);
    kernel.statusChanged.connect(this.onStatus, this);
    kernel.connectionStatusChanged.connect(this.onConnection, this);
  }

  /** Waits for a busy kernel. Must come before any other request, or the error that stands loses its cell. */
  async start(): Promise<void> {
    await this.inTurn(() => this.plugin.install());
    await this.lookForProblem();
  }

  /** The error of the last cell that ran, if it failed. */
  async currentProblem(): Promise<Problem | undefined> {
    return (await this.inTurn(() => this.diagnoseLast(undefined)))?.problem;
  }

  /** Whether a variable can be saved, before any error. */
  check(name: string): Promise<Problem> {
    return this.inTurn(async () => {
      const facts = await this.plugin.call('check', { name }, failureFacts);
      return this.keep(await openCase(facts, await this.store.cells(), this.plugin)).problem;
    });
  }

  variables(): Promise<{ name: string; type: string }[]> {
    return this.plugin.call('variables', {}, z.array(z.object({ name: z.string(), type: z.string() })));
  }

  mend(problemId: string, fixId: string, options: MendOptions = {}): Promise<MendResult> {
    return this.inTurn(async () => {
      const found = this.cases.get(problemId);
      if (!found) throw new UserError('This problem is out of date; run the cell again.');
      const remedy = found.verdicts.flatMap(({ fixes }) => fixes).find(({ id }) => id === fixId);
      if (!remedy) throw new UserError(`This problem has no fix named ${fixId}.`);
      const context = { plugin: this.plugin, store: this.store, nextCase: this.diagnoseLast.bind(this) };
      const mend = new Mend(context, found, remedy, options);
      const result = await mend.run();
      this.lastMend = result.outcome === 'fixed' ? mend : undefined;
      if (result.outcome === 'failed') return result;
      this.cases.delete(problemId);
      const followUp =
        result.proofs.length > 0 && !result.next ? await this.followUp(found, remedy.needsMain) : undefined;
      if (!followUp) await this.plugin.call('release', { failure: found.facts.id }, z.null());
      return { ...result, followUp };
    });
  }

  undo(): Promise<string> {
    return this.inTurn(async () => {
      if (!this.lastMend) throw new UserError('There is no fix to undo.');
      await this.lastMend.undo();
      this.lastMend = undefined;
      return 'The source and the objects in memory are as they were before the fix. Files that were saved stay.';
    });
  }

  /** Loads a file that the kernel wrote in a new interpreter, which has none of the notebook's definitions. */
  async tryLoad(path: string): Promise<{ loads: boolean; message: string }> {
    const checkpoint = await openCheckpoint(this.disk, path);
    const { format, globals } = checkpoint.summary;
    await checkpoint.close();
    const loader = format.startsWith('torch') ? 'torch' : format.includes('joblib') ? 'joblib' : 'pickle';
    const { loads, error } = await this.plugin.call(
      'load_afresh',
      { path, loader },
      z.object({ loads: z.boolean(), error: z.string() }),
    );
    if (loads) return { loads, message: 'It loads in a fresh interpreter.' };
    const needed = globals
      .filter((name) => name.startsWith('__main__.'))
      .map((name) => `\`${name.slice('__main__.'.length)}\``);
    const needs = needed.length > 0 ? ` It needs ${needed.join(', ')} defined in \`__main__\`.` : '';
    return { loads, message: `A fresh interpreter can't load it (${error}).${needs}` };
  }

  interrupt(): Promise<void> {
    return this.kernel.interrupt();
  }

  dispose(): void {
    this.isDisposed = true;
    this.kernel.iopubMessage.disconnect(this.onMessage, this);
    this.kernel.statusChanged.disconnect(this.onStatus, this);
    this.kernel.connectionStatusChanged.disconnect(this.onConnection, this);
    this.channel.failPending('Picklemend was detached from the kernel.');
  }

  private async followUp(found: CaseFile, names: string[]): Promise<Problem | undefined> {
    if (names.length === 0) return undefined;
    const verdicts = diagnoseMainDependence(
      found.facts,
      await projectOf(found.facts, await this.store.cells()),
      names,
    );
    if (verdicts.length === 0) return undefined;
    const next = caseFile(found.facts, verdicts, found.cellIndex);
    return this.keep({ ...next, problem: { ...next.problem, error: null } }).problem;
  }

  private async diagnoseLast(cellIndex: number | undefined): Promise<CaseFile | undefined> {
    const facts = await this.plugin.call('last_failure', {}, failureFacts.nullable());
    return facts
      ? this.keep(await openCase(facts, await this.store.cells(), this.plugin, cellIndex))
      : undefined;
  }

  private keep(found: CaseFile): CaseFile {
    this.cases.set(found.problem.id, found);
    if (this.cases.size > MOST_CASES) this.cases.delete(this.cases.keys().next().value!);
    return found;
  }

  private async lookForProblem(): Promise<void> {
    const problem = this.events.onProblem && (await this.currentProblem());
    if (problem && !this.isDisposed) this.events.onProblem?.(problem);
  }

  /** One job at a time, so that a diagnosis never runs in the middle of a fix. */
  private inTurn<Result>(job: () => Promise<Result>): Promise<Result> {
    const result = this.queue.then(job);
    this.queue = result.catch(() => undefined);
    return result;
  }

  private onMessage(_kernel: unknown, message: KernelMessage.IIOPubMessage): void {
    if (this.channel.isOurs(message) || !('msg_id' in message.parent_header)) return;
    const request = message.parent_header.msg_id;
    if (KernelMessage.isErrorMsg(message)) this.failedRequests.add(request);
    // Asked at idle, since a request sent on seeing the error is aborted with the user's queued cells.
    const isIdle = KernelMessage.isStatusMsg(message) && message.content.execution_state === 'idle';
    if (isIdle && this.failedRequests.delete(request)) this.inBackground(this.lookForProblem());
  }

  private onStatus(_kernel: unknown, status: Kernel.Status): void {
    if (status === 'idle' || status === 'busy') return this.events.onState?.(status);
    if (status === 'unknown') return;
    const isGone = status === 'dead' || status === 'terminating';
    this.events.onState?.(isGone ? 'dead' : 'restarting');
    this.plugin.isGone = true;
    this.cases.clear();
    this.lastMend = undefined;
    this.channel.failPending(
      isGone ? 'The kernel stopped.' : 'The kernel restarted, and its memory is gone.',
    );
  }

  private onConnection(_kernel: unknown, status: Kernel.ConnectionStatus): void {
    if (status === 'connected') return;
    this.events.onState?.(status);
    this.channel.failPending('The connection to the kernel was lost.');
  }

  private inBackground(job: Promise<void>): void {
    job.catch((error: unknown) => this.isDisposed || this.events.onError?.(error));
  }
}
