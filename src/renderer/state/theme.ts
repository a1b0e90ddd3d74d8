import { create } from 'zustand';
import type { Settings } from '../../contract/state';
import { ask, useWorkbench } from './engine';
import { orToast } from './overlays';

const systemIsDark = matchMedia('(prefers-color-scheme: dark)');

export const useTheme = create(() => ({ dark: false }));

export function chooseTheme(theme: Settings['theme']): Promise<void> {
  return orToast(ask('changeSettings', { theme }));
}

export function followTheme(): void {
  applyTheme();
  systemIsDark.addEventListener('change', applyTheme);
  useWorkbench.subscribe(({ settings }, before) => settings !== before.settings && applyTheme());
}

function applyTheme(): void {
  const { theme } = useWorkbench.getState().settings;
  const dark = theme === 'dark' || (theme === 'system' && systemIsDark.matches);
  document.documentElement.dataset.theme = dark ? 'dark' : 'light';
  useTheme.setState({ dark });
}
