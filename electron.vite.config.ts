import { defineConfig } from 'electron-vite';

export default defineConfig({
  main: {
    build: {
      target: 'node20',
      rolldownOptions: { input: { cli: 'src/cli/main.ts', desktop: 'src/main/desktop.ts' } },
    },
  },
  preload: {
    build: {
      // A sandboxed preload must be one CommonJS file.
      rolldownOptions: { input: { preload: 'src/preload/preload.ts' }, output: { format: 'cjs' } },
    },
  },
});
