import { availableParallelism } from 'node:os';
import { defineConfig, type TestProjectConfiguration } from 'vitest/config';
import { BaseSequencer, type TestSpecification } from 'vitest/node';

const e2e = (...names: string[]) => names.map((name) => `test/e2e/${name}.test.ts`);

/** The files of each slow suite, which `npm run test:NAME` runs. Every other file is in `core`, which `npm test` runs. */
const SLOW_SUITES = {
  fleet: ['test/fleet/e2e/*.test.ts'],
  soak: ['test/session/simulation.test.ts', ...e2e('soak')],
  faults: e2e(
    'outages',
    'full-disk',
    'loops',
    'crashes',
    'resume-faults',
    'traffic',
    'damage',
    'proxy',
    'sandbox-probe',
    'time-and-signals',
  ),
  git: e2e('git-setups', 'repositories', 'landing-once', 'fork', 'clean'),
  installs: [...e2e('base-check', 'fresh-check', 'environments', 'caches'), 'test/replay/*.test.ts'],
  plans: e2e('retry', 'overnight', 'plan-edits', 'nesting', 'landing', 'dialects', 'conflicts', 'budgets', 'steering'),
  hosts: [...e2e('hosts'), 'test/hosts/{any-host,ssh,link}.test.ts'],
  tools: [...e2e('browse', 'search', 'semantic-search', 'mcp'), 'test/hosts/browse.test.ts'],
  screens: e2e('attention', 'chat', 'report', 'why'),
};

function suite(name: string, include: string[], exclude: string[] = []): TestProjectConfiguration {
  return {
    test: {
      name,
      include,
      exclude,
      // Nothing here is timed. This only ends a test that hangs, on however slow a machine.
      testTimeout: 120_000,
      hookTimeout: 30_000,
      expect: { requireAssertions: true, poll: { timeout: 30_000, interval: 50 } },
      // A worker keeps its modules, and its processes that run myco's commands, from one file to the next.
      isolate: false,
      unstubEnvs: true,
      // The bundle is loaded by Node itself, as it ships.
      server: { deps: { external: [/\/dist\/[^/]+\.js$/] } },
    },
  };
}

/**
 * Starts the plan cuts first, which can take minutes. The suites follow in the order of `SLOW_SUITES`, and `core` comes last,
 * so that its short files fill the cores at the end.
 */
class SlowSuitesFirst extends BaseSequencer {
  override async sort(files: TestSpecification[]): Promise<TestSpecification[]> {
    const names = [...Object.keys(SLOW_SUITES), 'core'];
    const rank = ({ project, moduleId }: TestSpecification) =>
      moduleId.endsWith('/plan-cuts.test.ts') ? -1 : names.indexOf(project.name);
    return (await super.sort(files)).toSorted((a, b) => rank(a) - rank(b));
  }
}

export default defineConfig({
  test: {
    projects: [
      suite('core', ['test/**/*.test.ts'], ['test/live/**', ...Object.values(SLOW_SUITES).flat()]),
      ...Object.entries(SLOW_SUITES).map(([name, files]) => suite(name, files)),
    ],
    globalSetup: 'test/support/build.ts',
    sequence: { sequencer: SlowSuitesFirst },
    // Tests often wait, so there are more workers than cores. Vitest would cap a percentage at 100.
    maxWorkers: 2 * availableParallelism(),
  },
});
