/** The property of `window` under which the desktop app's preload script offers its abilities. */
export const NATIVE_KEY = 'picklemendNative';

/** What the page can do only in the desktop app. In a browser it is absent, and the page uses its own means. */
export interface NativeAbilities {
  /** Shows the system's open dialog. Empty where the user cancels. */
  chooseCheckpoints(): Promise<string[]>;
  /** Where a dropped file lies. Empty for one that is not on a disk. */
  pathOfFile(file: File): string;
  /** Shows a system notification. A click on it brings the window forward. */
  notify(title: string, body: string): void;
}
