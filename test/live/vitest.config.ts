import { defineConfig } from 'vitest/config';

export default defineConfig({
  test: {
    include: ['test/live/*.test.ts'],
    globalSetup: 'test/support/build.ts',
    reporters: 'verbose',
    // The first run downloads a model, and it may think on a slow CPU.
    testTimeout: 900_000,
    hookTimeout: 900_000,
  },
});
