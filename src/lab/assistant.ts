import type { CellModel } from '@jupyterlab/notebook';
import type { Kernel } from '@jupyterlab/services';
import { Widget } from '@lumino/widgets';
import { messageOf } from '../core/errors';
import { Attachment } from '../kernel/attachment';
import { KernelChannel } from '../kernel/channel';
import type { KernelState, Problem } from '../kernel/problem';
import { storedProblems } from '../kernel/stored-problems';
import { Card } from './card';
import { LiveStore } from './live-store';
import { errorOf, warn, type OpenNotebook } from './open-notebook';
import styles from './style.css?inline';

document.head.append(Object.assign(document.createElement('style'), { textContent: styles }));

interface Shown {
  card: Card;
  cell?: CellModel;
  widget?: Widget;
}

/** Runs the mend loop on the notebook's own kernel connection, and keeps a card under each cell at fault. */
export class Assistant {
  private readonly shown = new Map<string, Shown>();
  private attached: { kernel: Kernel.IKernelConnection; attachment: Attachment } | undefined;

  constructor(private readonly notebook: OpenNotebook) {
    notebook.context.model.cells.changed.connect(this.tidySoon, this);
  }

  async attach(): Promise<void> {
    const { kernel } = this.notebook;
    if (kernel === this.attached?.kernel) return;
    this.detach();
    if (!kernel) return;
    const attachment: Attachment = new Attachment(new KernelChannel(kernel), new LiveStore(this.notebook), {
      onProblem: (problem) => this.onProblem(problem, attachment),
      onState: (state) => this.onState(state),
      onError: (error) => this.onError(error),
    });
    this.attached = { kernel, attachment };
    await attachment.start();
  }

  /** For the errors that the notebook was saved with. One that its kernel still holds then gets its fixes. */
  async explainStored(): Promise<void> {
    const { cells } = this.notebook;
    const saved = cells.map((cell) => ({ cell_type: cell.type, source: '', outputs: [errorOf(cell) ?? {}] }));
    for (const { cellIndex, problem } of storedProblems(JSON.stringify({ cells: saved, nbformat: 4 })))
      this.show(cells[cellIndex]!.id, problem, undefined);
    await this.attach();
  }

  dismiss(cellId: string): void {
    const shown = this.shown.get(cellId);
    shown?.cell?.outputs?.changed.disconnect(this.tidySoon, this);
    shown?.widget?.dispose();
    this.shown.delete(cellId);
  }

  dispose(): void {
    this.detach();
    for (const cellId of this.shown.keys()) this.dismiss(cellId);
  }

  private detach(): void {
    if (this.attached) this.onState('dead');
    this.attached?.attachment.dispose();
    this.attached = undefined;
  }

  private onProblem(problem: Problem, attachment: Attachment): void {
    const index = attachment.cellOf(problem.id);
    const cell = index === undefined ? this.notebook.lastFailed : this.notebook.cells[index];
    // An error that another tab ran into is that tab's to show.
    if (cell && errorOf(cell) && problem.diagnoses.length > 0) this.show(cell.id, problem, attachment);
  }

  private onState(state: KernelState): void {
    if (state === 'restarting' || state === 'dead') for (const { card } of this.shown.values()) card.expire();
  }

  private onError(error: unknown): void {
    warn(`This error can't be diagnosed: ${messageOf(error)}`);
  }

  private show(cellId: string, problem: Problem, attachment: Attachment | undefined): void {
    this.dismiss(cellId);
    const card = new Card(problem, attachment, {
      onDismiss: () => this.dismiss(cellId),
      onMend: () => this.shown.forEach((other) => other.card !== card && other.card.forgoUndo()),
    });
    this.shown.set(cellId, { card });
    this.tidy();
  }

  /** Waits out a change that comes in steps, such as a moved cell, which is removed and then added. */
  private tidySoon(): void {
    setTimeout(() => this.tidy());
  }

  private tidy(): void {
    for (const [cellId, shown] of this.shown) {
      const cell = this.notebook.views[0]?.content.widgets.find(({ model }) => model.id === cellId);
      if (!cell || (shown.card.followsError && !errorOf(cell.model))) {
        this.dismiss(cellId);
      } else if (!shown.widget || shown.widget.isDisposed) {
        const widget = (shown.widget = new Widget());
        widget.node.append(shown.card.node);
        shown.cell = cell.model;
        cell.model.outputs?.changed.connect(this.tidySoon, this);
        void cell.ready.then(() => widget.isDisposed || cell.isDisposed || cell.layout.addWidget(widget));
      }
    }
  }
}
