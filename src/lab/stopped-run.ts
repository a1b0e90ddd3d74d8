/** The cells that an error kept from running, by id. They outlast a look at a variable in another cell. */
export class StoppedRun {
  readonly skipped = new Set<string>();
  /** Skipped cells that the user has run since, which an older offer to go on must leave out. */
  readonly caughtUp = new Set<string>();
  private stoppedAt: string | undefined;

  onScheduled(id: string): void {
    if (this.skipped.delete(id)) this.caughtUp.add(id);
  }

  onSkipped(id: string, failedId: string | undefined): void {
    if (failedId !== this.stoppedAt) this.skipped.clear();
    this.stoppedAt = failedId;
    this.skipped.add(id);
    this.caughtUp.delete(id);
  }

  onPassed(id: string): void {
    if (id === this.stoppedAt) this.skipped.clear();
  }

  /** The fix for another cell's error has no claim on these cells. */
  onMendableError(id: string): void {
    if (id !== this.stoppedAt) this.skipped.clear();
  }
}
