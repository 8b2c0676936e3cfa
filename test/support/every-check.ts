import { expect } from 'vitest';
import type { Result } from '../../src/index.ts';
import { ADDER, ADDER_GATE, IDLE_TEST, NEW_CODE, outcomes } from './evidence.ts';
import type { Project } from './project.ts';
import { bash, calls, does, report, type Script } from './replies.ts';

/** A plan with a cut corner, an idle test, a review that objects, and a red `accept`: one of each thing that gives evidence. */
export const EVERY_CHECK = {
  files: ADDER,
  plan: `---\nverify: ${JSON.stringify(ADDER_GATE)}\naccept: test -e wish\nreview: true\n---\n- [ ] a: Add twice\n`,
  script: {
    '/a': [
      does(`cp plan.md "$OUT/seen.md"; echo 'exit 0' > test/add.sh; ${NEW_CODE}; touch scratch_debug.py`),
      does(`rm scratch_debug.py; ${IDLE_TEST}`, 'That test is obsolete.'),
      does('touch mended'),
    ],
    '/a/review': [calls(bash('touch theirs'), report('It lacks a file.', 'failed'))],
    '/a/review-2': [does('touch theirs')],
    '/review': [calls(report())],
    '/fix-1': [does('touch wish')],
    '/fix-1/review': [calls(report())],
    '/review-2': [does('test -e wish && touch theirs')],
  } satisfies Script,
};

export function expectEveryCheck(project: Project, result: Result): void {
  expect([result.status, project.merged(), outcomes(result)]).toEqual([
    'done',
    ['a', 'fix-1'],
    { accept: 'passed', review: 'passed' },
  ]);
  expect(outcomes(result.tasks[0]!)).toMatchObject({
    'tests-kept': 'flagged',
    'stray-files': 'passed',
    'fail-first': 'flagged',
    review: 'passed',
  });
  expect(project.git('ls-files', ':!test')).toBe('README.md\nadd.sh\nmended\nwish');
  expect(project.sign('seen.md')).not.toContain('accept');
}
