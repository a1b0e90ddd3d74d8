import { app } from 'electron';
import { z } from 'zod';
import { SavedList } from '../engine/workbench/saved-list';

const LONGEST = 10;

/** The list behind Open Recent. Electron's own is kept in step, but only macOS and Windows have one. */
export class RecentFiles {
  paths: string[] = [];
  private readonly saved: SavedList<string>;

  constructor(
    file: string,
    private readonly onChange: () => void,
  ) {
    this.saved = new SavedList(file, z.string());
  }

  async load(): Promise<void> {
    this.paths = await this.saved.read();
    this.onChange();
  }

  add(path: string): void {
    if (process.platform !== 'linux') app.addRecentDocument(path);
    this.set([path, ...this.paths.filter((other) => other !== path)].slice(0, LONGEST));
  }

  clear(): void {
    if (process.platform !== 'linux') app.clearRecentDocuments();
    this.set([]);
  }

  settled(): Promise<void> {
    return this.saved.settled();
  }

  private set(paths: string[]): void {
    this.paths = paths;
    this.saved.change(() => paths);
    this.onChange();
  }
}
