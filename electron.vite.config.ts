import { defineConfig } from 'electron-vite';

export default defineConfig({
  main: {
    build: {
      target: 'node20',
      rolldownOptions: { input: { cli: 'src/cli/main.ts' } },
    },
  },
});
