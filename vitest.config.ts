import { availableParallelism } from 'node:os';
import { relative } from 'node:path';
import picomatch from 'picomatch';
import { defineConfig } from 'vitest/config';
import { BaseSequencer, type TestSpecification } from 'vitest/node';

const e2e = (...names: string[]) => names.map((name) => `test/e2e/${name}.test.ts`);

/** The files of each slow suite, which `npm run test:NAME` runs. Every other file is in `core`, which `npm test` runs. */
const SLOW_SUITES: Record<string, string[]> = {
  fleet: ['test/fleet/e2e/*.test.ts'],
  soak: ['test/session/simulation.test.ts', ...e2e('soak', 'compaction')],
  forge: ['test/forge/{contract,github,workflow}.test.ts', 'test/forge/e2e/*.test.ts', ...e2e('pull-request')],
  git: e2e('git-setups', 'repositories', 'landing-once', 'fork', 'clean'),
  installs: [...e2e('base-check', 'fresh-check', 'environments', 'caches'), 'test/replay/*.test.ts'],
  plans: e2e(
    'agent-choice',
    'stopping',
    'retry',
    'overnight',
    'plan-edits',
    'nesting',
    'landing',
    'dialects',
    'conflicts',
    'budgets',
    'steering',
  ),
  faults: e2e(
    'outages',
    'full-disk',
    'loops',
    'crashes',
    'external-agent-faults',
    'resume-faults',
    'traffic',
    'damage',
    'proxy',
    'sandbox-probe',
    'time-and-signals',
  ),
  checks: e2e('attempts', 'merging', 'review', 'evidence'),
  hosts: [...e2e('hosts'), 'test/hosts/{any-host,ssh,link,listed-hosts}.test.ts'],
  tools: [
    ...e2e('sandbox', 'browse', 'set-up', 'search', 'semantic-search', 'mcp', 'traces'),
    'test/hosts/{browse,open-checkout}.test.ts',
  ],
  screens: e2e('attention', 'chat', 'chat-guards', 'chat-habits', 'editor', 'first-run', 'report', 'see-work', 'why'),
};

/**
 * The suites to run: `SUITE` names some, as `git,hosts`, or with `-` before them all the others. Unset or `all`, it means every
 * suite. They are not Vitest projects, each of which would start workers of its own and load myco again.
 */
function chosenFiles(choice = 'all'): { include: string[]; exclude: string[] } {
  const every = { include: ['test/**/*.test.ts'], exclude: ['test/{live,agents}/**'] };
  const without = (files: string[]) => ({ ...every, exclude: [...every.exclude, ...files] });
  if (choice === 'all') return every;
  if (choice === 'core') return without(Object.values(SLOW_SUITES).flat());
  const files = choice.replace(/^-/, '').split(',').flatMap(filesOfSuite);
  return choice.startsWith('-') ? without(files) : { include: files, exclude: [] };
}

function filesOfSuite(name: string): string[] {
  const files = SLOW_SUITES[name];
  if (!files) throw new Error(`There is no suite "${name}". The slow ones are ${Object.keys(SLOW_SUITES).join(', ')}.`);
  return files;
}

/**
 * Starts the plan cuts first, which can take minutes. The suites follow in the order of `SLOW_SUITES`, and `core` comes last,
 * so that its short files fill the cores at the end. `fleet`, `faults` and `screens` often wait, so they are kept apart.
 */
class SlowSuitesFirst extends BaseSequencer {
  override async sort(files: TestSpecification[]): Promise<TestSpecification[]> {
    const groups = [['test/session/plan-cuts.test.ts'], ...Object.values(SLOW_SUITES), ['**']].map((globs) =>
      picomatch(globs),
    );
    const rank = ({ moduleId }: TestSpecification) =>
      groups.findIndex((holds) => holds(relative(import.meta.dirname, moduleId)));
    return (await super.sort(files)).toSorted((a, b) => rank(a) - rank(b));
  }
}

export default defineConfig({
  test: {
    ...chosenFiles(process.env.SUITE),
    globalSetup: 'test/support/build.ts',
    sequence: { sequencer: SlowSuitesFirst },
    // Tests often wait, so there are more workers than cores. Vitest would cap a percentage at 100.
    maxWorkers: 2 * availableParallelism(),
    // Nothing here is timed. This only ends a test that hangs, on however slow a machine.
    testTimeout: 120_000,
    hookTimeout: 30_000,
    expect: { requireAssertions: true, poll: { timeout: 30_000, interval: 100 } },
    // A worker keeps its modules, and its processes that run myco's commands, from one file to the next.
    isolate: false,
    unstubEnvs: true,
    // The bundle is loaded by Node itself, as it ships.
    server: { deps: { external: [/\/dist\/[^/]+\.js$/] } },
  },
});
