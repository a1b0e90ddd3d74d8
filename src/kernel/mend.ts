import { z } from 'zod';
import type { SourceChange } from '../core/causes/diagnosis';
import type { Remedy, Verdict } from '../core/causes/remedy';
import { openCheckpoint } from '../core/checkpoint/open';
import { describeSummary } from '../core/checkpoint/summary';
import { UserError } from '../core/errors';
import type { CellEdit, NotebookCell } from '../core/notebook/cells';
import type { CaseFile } from './case-file';
import { kernelDisk } from './kernel-disk';
import { findAgain, type NotebookStore } from './notebook-store';
import { PluginError, type Plugin } from './plugin';
import type { MendOptions, MendResult, MendStep, Proof } from './problem';
import { pythonParser } from './python-parser';

export interface MendContext {
  plugin: Plugin;
  store: NotebookStore;
  /** The notebook as the fix finds it. */
  cells: NotebookCell[];
  /** Diagnoses the error that the resumed cell has just met. */
  nextCase(cellIndex: number | undefined): Promise<CaseFile | undefined>;
}

const outcome = z.object({ passed: z.boolean(), written: z.array(z.string()) });

/** One try at one fix: patch, mend, resume, prove. Where it does not hold, source and objects are put back. */
export class Mend {
  readonly changes: SourceChange[];
  private readonly edits: CellEdit[];
  /** Whether the resumed cell ran to its end. */
  reachedEnd = false;
  private isPatched = false;
  private readonly storeNotes = new Set<string>();

  constructor(
    private readonly context: MendContext,
    private readonly found: CaseFile,
    readonly remedy: Remedy,
    private readonly options: MendOptions,
  ) {
    this.changes = remedy.changes.map((change) => ({
      ...change,
      after: options.edited?.[change.target] ?? change.after,
    }));
    this.edits = this.changes
      .filter(({ target }) => target.startsWith('cell:'))
      .map(({ target, before, after }) => ({
        index: Number(target.slice('cell:'.length)),
        before: before ?? '',
        after,
      }));
  }

  async run(): Promise<MendResult> {
    const parse = await pythonParser();
    const broken = this.changes.find(
      ({ after }, at) => parse(after).hasErrors && !parse(this.remedy.changes[at]!.after).hasErrors,
    );
    if (broken) {
      const message = `Your edit to ${broken.label} has a syntax error, so nothing was changed.`;
      return { outcome: 'failed', message, proofs: [], created: [], notes: [] };
    }
    await this.step('patch', 'Patch the source', () => this.write(this.edits));
    this.isPatched = true;
    try {
      return await this.mendAndResume();
    } catch (error) {
      if (!(error instanceof UserError)) throw error;
      const notebook = this.isPatched ? 'The notebook keeps its patch.' : 'The notebook is as it was.';
      throw new UserError([error.message, ...(this.edits.length > 0 ? [notebook] : [])].join(' '));
    }
  }

  private async mendAndResume(): Promise<MendResult> {
    const { plugin } = this.context;
    let awaits: boolean;
    try {
      ({ awaits } = await this.step('mend', 'Mend the objects in memory', () => this.mendLive()));
    } catch (error) {
      // With the kernel gone, its tab or its server may be out of reach too. The caller says which way it went.
      if (!(error instanceof PluginError))
        throw await this.revertCells().then(
          () => error,
          () => error,
        );
      await this.revertCells();
      return this.failed(`The objects in memory couldn't be mended (${error.message})`);
    }
    if (!this.found.facts.error) return this.fixed('Mended. It can be saved now.', []);

    this.report('resume', 'Go on from the failing statement', 'running');
    const { reply, outputs } = await plugin.resume(awaits, this.options.onOutput).catch((error: unknown) => {
      this.report('resume', 'Go on from the failing statement', 'failed');
      throw error;
    });
    const { passed, written } = await plugin.call('outcome', {}, outcome);
    const error = reply.status === 'error' ? `${reply.ename}: ${reply.evalue}`.slice(0, 300) : undefined;
    const next =
      error && !error.startsWith('KeyboardInterrupt')
        ? await this.context.nextCase(this.found.cellIndex)
        : undefined;
    const holds = passed || !next || isProgress(this.found, next);
    this.report('resume', 'Go on from the failing statement', holds ? 'done' : 'failed');
    if (!holds) return this.undoAndFail(`The statement failed again (${error})`);

    const proofs = await this.prove(passed ? written : []);
    if (typeof proofs === 'string') return this.undoAndFail(proofs);
    await this.showOutputs(outputs);
    this.reachedEnd = !error;
    const ending = !error
      ? 'Fixed, and the cell ran to its end.'
      : next
        ? 'Fixed. The rest of the cell then met another error.'
        : 'Patched, and the cell was interrupted.';
    return {
      ...this.fixed(this.remedy.resume === 'save' ? 'Moved, and saved again.' : ending, proofs),
      next: next?.problem,
    };
  }

  /** Files that the resumed cell wrote stay. */
  async undo(): Promise<string[]> {
    await this.context.plugin.call('ensure_last_mended', { failure: this.found.facts.id }, z.null());
    this.storeNotes.clear();
    await this.revertCells();
    const isWhole = await this.context.plugin.call('undo', {}, z.boolean());
    const undone = isWhole
      ? 'The source and the objects in memory are as they were before the fix.'
      : 'The source is as it was before the fix. The objects in memory stay mended, since more cells have run.';
    return [undone, 'Files that were saved stay.', ...this.storeNotes];
  }

  private mendLive(): Promise<{ awaits: boolean }> {
    const changes = this.changes.map((change) => ({ ...change, path: pathOf(change) ?? null }));
    const { actions, resume } = this.remedy;
    const request = { failure: this.found.facts.id, changes, actions, resume };
    return this.context.plugin.call('mend', request, z.object({ awaits: z.boolean() }));
  }

  /** Gives the reason where a written file does not decode. */
  private async prove(paths: string[]): Promise<Proof[] | string> {
    if (paths.length === 0) return [];
    const label = 'Decode what was written';
    this.report('prove', label, 'running');
    const proofs: Proof[] = [];
    for (const path of paths) {
      const checkpoint = await openCheckpoint(kernelDisk(this.context.plugin), path);
      const { summary } = checkpoint;
      await checkpoint.close();
      if (summary.complete) proofs.push({ path, summary: describeSummary(summary) });
      // Only damage at its end is this save's doing; a format that we don't know proves nothing either way.
      else if (summary.damage?.kind === 'cut' && path === this.found.facts.save?.path) {
        this.report('prove', label, 'failed');
        return `The file that was written doesn't decode (${summary.damage.reason})`;
      }
    }
    this.report('prove', label, proofs.length > 0 ? 'done' : 'failed');
    return proofs;
  }

  /** Replaces the cell's stale error. The fix stands even where the cell has been edited meanwhile. */
  private async showOutputs(outputs: NonNullable<CellEdit['outputs']>): Promise<void> {
    const index = this.found.cellIndex;
    if (index === undefined || this.remedy.resume === 'save') return;
    try {
      const cell = findAgain(this.patchedCell(index), await this.context.store.cells());
      const unchanged = cell && { index: cell.index, before: cell.source, after: cell.source };
      // A result's own count is that of the user's next cell.
      const inPlaceOfError = outputs.map((output) =>
        'execution_count' in output ? { ...output, execution_count: null } : output,
      );
      if (unchanged) await this.write([{ ...unchanged, inPlaceOfError }]);
    } catch (error) {
      if (!(error instanceof UserError)) throw error;
    }
  }

  private async revertCells(): Promise<void> {
    if (!this.isPatched) return;
    const cells = this.edits.length > 0 ? await this.context.store.cells() : [];
    const edits = this.edits.flatMap(({ index, before, after }) => {
      const patched = findAgain(this.patchedCell(index), cells);
      if (patched) return [{ index: patched.index, before: after, after: before }];
      // Ctrl+Z has put this one back already.
      if (findAgain({ ...this.patchedCell(index), source: before }, cells)) return [];
      throw new UserError(`Cell ${index + 1} was edited after the fix, so it can't be put back for you.`);
    });
    await this.write(edits);
    this.isPatched = false;
  }

  private patchedCell(index: number): NotebookCell {
    const cell = this.context.cells[index] ?? { index, kind: 'code', source: '' };
    return { ...cell, source: this.edits.find((edit) => edit.index === index)?.after ?? cell.source };
  }

  private async write(edits: CellEdit[]): Promise<void> {
    for (const note of (await this.context.store.apply(edits)) ?? []) this.storeNotes.add(note);
  }

  private async undoAndFail(reason: string): Promise<MendResult> {
    await this.undo();
    return this.failed(reason);
  }

  private failed(reason: string): MendResult {
    const message = `${reason}, so the fix was undone in the source and in memory.`;
    return { outcome: 'failed', message, proofs: [], created: [], notes: [...this.storeNotes] };
  }

  private fixed(message: string, proofs: Proof[]): MendResult {
    const { save } = this.found.facts;
    const { needsMain, resume } = this.remedy;
    const notes = [
      ...this.storeNotes,
      save?.overwrote &&
        resume !== 'save' &&
        `The failed save had already destroyed an older file at ${save.path}.`,
      proofs.length > 0 &&
        needsMain.length > 0 &&
        `The file names ${needsMain.map((name) => `\`${name}\``).join(', ')} in \`__main__\`, so it loads only where that is defined.`,
      this.changes.some(({ target }) => target.startsWith('unsaved:')) &&
        "A patched cell isn't in the saved notebook; copy it from the diff.",
    ].filter((note) => typeof note === 'string');
    const created = this.changes.filter(({ before }) => before === null).map(({ label }) => label);
    return { outcome: 'fixed', message, proofs, created, notes };
  }

  private async step<Result>(
    id: MendStep['id'],
    label: string,
    work: () => Promise<Result>,
  ): Promise<Result> {
    this.report(id, label, 'running');
    try {
      const result = await work();
      this.report(id, label, 'done');
      return result;
    } catch (error) {
      this.report(id, label, 'failed');
      throw error;
    }
  }

  private report(id: MendStep['id'], label: string, state: MendStep['state']): void {
    this.options.onStep?.({ id, label, state });
  }
}

/** Whether a statement that failed again had at least got past what was mended. */
function isProgress({ facts, verdicts }: CaseFile, next: CaseFile): boolean {
  // With only part of the value to go by, a further culprit was to be expected.
  if (facts.save && !facts.endlessGetattr) return !facts.save.complete && next.verdicts.length > 0;
  const isSameLoad = facts.stateDicts ? next.facts.stateDicts : next.facts.load?.path === facts.load?.path;
  const isNew = ({ cause, subject }: Verdict) =>
    !verdicts.some((old) => old.cause === cause && old.subject === subject);
  return !isSameLoad || next.verdicts.some((verdict) => isNew(verdict) && verdict.fixes.length > 0);
}

function pathOf({ target }: SourceChange): string | undefined {
  return target.startsWith('file:') ? target.slice('file:'.length) : undefined;
}
