import { create } from 'zustand';

export type ThemeChoice = 'system' | 'light' | 'dark';

const STORAGE_KEY = 'theme';
const systemIsDark = matchMedia('(prefers-color-scheme: dark)');

export const useTheme = create(() => ({ dark: false }));

export function chooseTheme(choice: ThemeChoice): void {
  localStorage.setItem(STORAGE_KEY, choice);
  applyTheme();
}

export function followTheme(): void {
  applyTheme();
  systemIsDark.addEventListener('change', applyTheme);
}

function applyTheme(): void {
  const choice = localStorage.getItem(STORAGE_KEY);
  const dark = choice === 'dark' || (choice !== 'light' && systemIsDark.matches);
  document.documentElement.dataset.theme = dark ? 'dark' : 'light';
  useTheme.setState({ dark });
}
