import { defineConfig } from 'vitest/config';

export default defineConfig({
  test: {
    include: ['test/**/*.test.ts'],
    exclude: ['test/live/**', 'test/fleet/e2e/**'],
    globalSetup: 'test/support/build.ts',
    // Nothing here is timed. This only ends a test that hangs, on however slow a machine.
    testTimeout: 90_000,
    hookTimeout: 30_000,
    expect: { requireAssertions: true, poll: { timeout: 30_000, interval: 25 } },
    maxWorkers: '100%',
  },
});
