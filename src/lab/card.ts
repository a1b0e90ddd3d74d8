import type { Fix } from '../core/causes/diagnosis';
import { messageOf } from '../core/errors';
import { settledOutput } from '../core/visible-text';
import type { Attachment } from '../kernel/attachment';
import type { MendResult, MendStep, Problem } from '../kernel/problem';
import { nameCells } from '../core/notebook/cells';
import { button, element, prose, type Child } from './dom';
import { changeView, diagnosisView, fixSummary, resultDetails, stepsView } from './views';

const LONGEST_OUTPUT = 20_000;
const OUT_OF_MEMORY = 'The kernel no longer holds this error. Run the cells up to this one to get a fix.';

interface Attempt {
  status: 'mending' | 'fixed' | 'failed' | 'undone';
  message: string;
  steps: MendStep[];
  result?: MendResult;
  canUndo?: boolean;
}

/** What stands under a cell that failed: the diagnosis, the fixes, and how the chosen one went. */
export class Card {
  readonly node = element('section', 'card');
  private readonly output = element('div', 'code');
  /** The one that waits for a click. */
  private problem: Problem | undefined;
  private fixId: string | undefined;
  private attempt: Attempt | undefined;

  /** With no attachment, the problem can only be read. */
  constructor(
    problem: Problem,
    private attachment: Attachment | undefined,
    private readonly events: { onDismiss(): void; onMend(): void },
  ) {
    this.problem = problem;
    this.node.setAttribute('aria-label', 'Picklemend');
    // Or else the notebook would take Enter from the buttons.
    this.node.dataset.lmSuppressShortcuts = 'true';
    this.node.tabIndex = -1;
    this.render();
  }

  /** Whether it has nothing to say once its cell shows no error. */
  get followsError(): boolean {
    return this.attempt === undefined || this.attempt.status === 'failed';
  }

  /** The kernel's memory is gone. */
  expire(): void {
    this.attachment = undefined;
    this.render();
  }

  /** Only a kernel's last fix can be undone. */
  forgoUndo(): void {
    if (this.attempt) this.attempt.canUndo = false;
    this.render();
  }

  private async mend(attachment: Attachment, problem: Problem, fix: Fix): Promise<void> {
    const attempt: Attempt = (this.attempt = { status: 'mending', message: 'Applying the fix…', steps: [] });
    let printed = '';
    this.output.replaceChildren();
    this.events.onMend();
    this.render();
    try {
      const result = await attachment.mend(problem.id, fix.id, {
        onStep: (step) => {
          attempt.steps = [...attempt.steps.filter(({ id }) => id !== step.id), step];
          this.render();
        },
        onOutput: (text) => {
          printed = (printed + text).slice(-LONGEST_OUTPUT);
          this.output.textContent = settledOutput(printed);
          this.output.scrollTop = this.output.scrollHeight;
        },
      });
      const { outcome: status, message, next } = result;
      Object.assign(attempt, { status, message, result, canUndo: status === 'fixed' });
      if (next || status === 'fixed') this.offer(next?.diagnoses.length ? next : undefined);
    } catch (error) {
      const steps = attempt.steps.filter(({ state }) => state !== 'running');
      Object.assign(attempt, { status: 'failed', message: messageOf(error), steps });
    }
    this.render();
  }

  private offer(problem: Problem | undefined): void {
    this.problem = problem;
    this.fixId = undefined;
  }

  private async undo(attachment: Attachment, attempt: Attempt): Promise<void> {
    this.forgoUndo();
    try {
      this.attempt = { status: 'undone', message: await attachment.undo(), steps: [] };
      this.offer(undefined);
    } catch (error) {
      Object.assign(attempt, { message: messageOf(error), canUndo: true });
    }
    this.render();
  }

  private async runSkipped(attachment: Attachment, attempt: Attempt, result: MendResult): Promise<void> {
    result.skipped = [];
    this.render();
    await attachment.runSkipped().catch((error: unknown) => (attempt.message = messageOf(error)));
    this.render();
  }

  private render(): void {
    const { attempt, problem, node } = this;
    const hadFocus = node.contains(document.activeElement);
    const waiting = attempt?.status === 'mending' ? undefined : problem;
    node.dataset.status = waiting && attempt?.status !== 'failed' ? 'open' : attempt?.status;
    const parts = [attempt && this.attemptView(attempt), waiting && this.problemView(waiting, !attempt)];
    node.replaceChildren(...parts.filter((part) => part !== undefined));
    if (hadFocus) node.focus({ preventScroll: true });
  }

  private heading(text: string, isFirst: boolean, ...actions: Child[]): HTMLElement {
    const title = element('strong', 'title grow', ...prose(text));
    title.setAttribute('role', 'status');
    const close = button('×', this.events.onDismiss, 'close');
    close.setAttribute('aria-label', (close.title = 'Dismiss'));
    const brand = isFirst && element('span', 'brand', 'Picklemend');
    const canClose = isFirst && this.attempt?.status !== 'mending';
    return element('div', 'head', title, ...actions, brand, canClose && close);
  }

  private attemptView(attempt: Attempt): HTMLElement {
    const { attachment } = this;
    const { status, message, steps, result, canUndo } = attempt;
    const isMending = status === 'mending';
    const followUp = !this.problem && result?.followUp;
    const review = (problem: Problem) => (this.offer(problem), this.render());
    const actions = attachment && [
      isMending && button('Interrupt', () => void attachment.interrupt().catch(() => undefined)),
      result?.skipped?.length
        ? button(
            `Go on with ${nameCells(result.skipped)}`,
            () => void this.runSkipped(attachment, attempt, result),
            'primary',
          )
        : undefined,
      canUndo && button('Undo', () => void this.undo(attachment, attempt)),
    ];
    return element(
      'div',
      'part',
      this.heading(message, true, ...(actions ?? [])),
      steps.length > 0 && stepsView(steps),
      isMending && this.output,
      ...(result ? resultDetails(result) : []),
      attachment &&
        followUp &&
        element(
          'div',
          'other',
          element('div', 'grow', ...prose(`Optional: ${followUp.diagnoses[0]?.title}`)),
          button('Review', () => review(followUp)),
        ),
    );
  }

  private problemView(problem: Problem, isFirst: boolean): HTMLElement {
    const { attachment } = this;
    const { diagnoses } = problem;
    return element(
      'div',
      'part',
      this.heading(diagnoses[0]?.title ?? '', isFirst),
      ...diagnoses.map((diagnosis, index) => diagnosisView(diagnosis, index > 0)),
      ...(attachment ? this.fixViews(attachment, problem) : [element('div', 'muted', OUT_OF_MEMORY)]),
    );
  }

  private fixViews(attachment: Attachment, problem: Problem): Child[] {
    const all = problem.diagnoses.flatMap((diagnosis) => diagnosis.fixes);
    const fixes = [...new Map(all.map((fix) => [fix.id, fix])).values()];
    const fix =
      fixes.find(({ id }) => id === this.fixId) ?? fixes.find(({ grade }) => grade === 'safe') ?? fixes[0];
    if (!fix)
      return [element('div', 'muted', 'No fix can be applied for you here; follow the above by hand.')];
    const label = `${fix.grade === 'safe' ? 'Fix' : 'Apply'}${problem.error ? ' and re-run' : ''}`;
    const mend = button(label, () => void this.mend(attachment, problem, fix), 'primary');
    const choose = ({ id }: Fix) => ((this.fixId = id), this.render());
    return [
      element(
        'div',
        'fix',
        element('div', 'fix-head', fixSummary(fix), mend),
        ...fix.changes.map(changeView),
      ),
      ...fixes
        .filter((other) => other !== fix)
        .map((other) =>
          element(
            'div',
            'other',
            fixSummary(other),
            button('Review', () => choose(other)),
          ),
        ),
    ];
  }
}
