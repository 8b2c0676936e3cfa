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
    // A worker keeps its modules, and its processes that run myco's commands, from one file to the next.
    isolate: false,
    unstubEnvs: true,
    // The bundle is loaded by Node itself, as it ships.
    server: { deps: { external: [/\/dist\/[^/]+\.js$/] } },
    // Tests often wait, so there are more workers than cores.
    maxWorkers: '150%',
  },
});
