import { defineConfig } from 'vitest/config';

export default defineConfig({
  test: {
    include: ['test/agents/*.test.ts'],
    globalSetup: 'test/support/build.ts',
    reporters: 'verbose',
    // The agents often wait, so two files can run at once on any machine.
    maxWorkers: 2,
    testTimeout: 300_000,
    expect: { requireAssertions: true, poll: { timeout: 60_000, interval: 100 } },
  },
});
