import { expect, test } from 'vitest';
import { reportPage } from '../../cli/html/page.ts';
import { wrapped, type Terminal } from '../../cli/tui/columns.ts';
import { progressLine } from '../../cli/tui/event-lines.ts';
import { reportText } from '../../cli/tui/report.ts';
import { planSummary } from '../../cli/tui/task-table.ts';
import { failure } from '../../src/core/errors.ts';
import { TASK_CHECKS, type Evidence } from '../../src/core/evidence.ts';
import { NO_USAGE } from '../../src/core/usage.ts';
import type { Attention, Report, Result, SessionEvent } from '../../src/index.ts';

type Run = Result & Report;
type Task = Run['tasks'][number];

const PIPE: Terminal = { paint: (_style, text) => text, width: Infinity };

function task(id: string, outcomes: Record<string, Evidence['outcome']> = {}, more: Partial<Task> = {}): Task {
  const evidence = TASK_CHECKS.map((check) => {
    const outcome = outcomes[check] ?? (check === 'review' ? 'skipped' : 'passed');
    return { check, outcome, detail: `Why ${check} is ${outcome}.` };
  });
  const facts = { status: 'done', selected: true, gated: true, attempts: 1, seconds: 1, usage: NO_USAGE };
  return { id, path: `/${id}`, title: `Do ${id}`, ...facts, evidence, setbacks: [], subtasks: [], ...more } as Task;
}

function run(tasks: Task[], attention: Attention[] = [], more: Partial<Run> = {}): Run {
  const ending = { status: 'done', text: 'All done.', error: null, evidence: [], denials: [], budget: null };
  const history = { startedAt: 0, seconds: 1, resumes: [], agents: [], checks: [], criticalPath: [] };
  return { session: 's1', title: 'plan.md', usage: NO_USAGE, tasks, attention, ...ending, ...history, ...more } as Run;
}

/** The three ways to draw a run, as text. */
const DRAWINGS: [string, (run: Run) => string][] = [
  ['the summary', (run) => planSummary(run, PIPE)],
  ['the report', (run) => reportText(run, PIPE)],
  ['the page', (run) => reportPage(run).replace(/<style>[^]*<\/style>|<\/?\w[^>]*>/g, '')],
];

const gateFailed = failure('GateFailed', 'The gate failed.', { output: 'not ok 3', hint: 'Mend it.' });
const MESSY = run(
  [task('api', { 'tests-kept': 'flagged' }), task('pdf', {}, { status: 'failed', error: gateFailed, branch: 'kept' })],
  [
    { task: 'api', kind: 'question', text: 'Which port?' },
    { task: 'pdf', kind: 'failed', text: 'The gate failed.\n\nIts worker last said: No font.' },
    { task: 'api', kind: 'flagged', text: 'It deletes a test. Its worker said: Obsolete.' },
    { task: 'api', kind: 'flagged', text: 'It changes CI. Its worker said: Obsolete.' },
    { task: 'api', kind: 'assumption', text: 'Cents.' },
    { task: 'api', kind: 'follow-up', text: 'Paginate.' },
  ],
);

test.each(DRAWINGS)('%s opens with what needs the user, and says each thing once', (_name, draw) => {
  const text = draw(MESSY);
  const inOrder = [
    'api asks: Which port?',
    'pdf failed: The gate failed.',
    'not ok 3',
    'Its worker last said: No font.',
    'Mend it.',
    'Its work is on kept.',
    'api is flagged: It deletes a test.',
    'It changes CI.',
    'Obsolete.',
    'api assumed: Cents.',
    'api leaves a follow-up: Paginate.',
    'Do api',
  ];
  expect(inOrder.filter((words) => text.split(words).length !== 2)).toEqual([]);
  expect(inOrder.toSorted((a, b) => text.indexOf(a) - text.indexOf(b))).toEqual(inOrder);
  expect(text).toMatch(/api *flagged/);
  expect(text).toMatch(/All done\.\s*1 task is flagged\./);
});

test.each(DRAWINGS)("%s says once the plan's error that is also an item", (_name, draw) => {
  const error = failure('AcceptFailed', 'It fails accept.', { output: 'not ok 9', hint: 'Add a task.' });
  const text = draw(run([task('a')], [{ task: null, kind: 'failed', text: error.message }], { error }));
  expect(text).toMatch(/The plan failed: It fails accept\.[\s|]*not ok 9\s*Add a task\./);
  expect(text.split(error.message)).toHaveLength(2);
});

test('a report opens with whatever else stopped the session, after the questions', () => {
  const stopped = { ...MESSY, status: 'paused', error: failure('BudgetExhausted', 'No money.') } as const;
  expect(reportText(stopped, PIPE)).toMatch(/Which port\?\n\nThe session is paused: No money\.\n.*\n\npdf failed/);
});

test('a clean run has its table, what was checked and what was not, and nothing else', () => {
  const clean = run([task('a'), task('b')]);
  const [table, ...rest] = planSummary(clean, PIPE).trim().split('\n\n');
  expect(table).toMatch(/^TASK.*\na +done .*\nb +done .*$/);
  expect(rest).toEqual([
    'Passed       gate, report, tests-kept, gate-files, stray-files, kept-others-work, fail-first\nNot checked  review',
    'All done.\nSession s1: 0 tokens, cost $0.00.',
  ]);
  expect(reportPage(clean)).not.toMatch(/Needs you|The merged whole|is flagged/);
  expect(reportPage(clean).match(/Why \S+ is/g)).toHaveLength(2 * TASK_CHECKS.length);
});

test('evidence that differs names its tasks, and the report says why a check did not run', () => {
  const tasks = [
    task('a'),
    task('b'),
    task('c'),
    task('d', { 'fail-first': 'skipped' }),
    task('e', {}, { evidence: [] }),
  ];
  const mixed = run(tasks, [], { evidence: [{ check: 'accept', outcome: 'passed', detail: '' }] });
  expect(planSummary(mixed, PIPE)).toMatch(
    /^ +fail-first \(all but d\)\n +accept \(the whole\)\nNot checked +review\n +fail-first \(d\)$/m,
  );
  expect(reportText(mixed, PIPE)).toContain('fail-first (d): Why fail-first is skipped.');
});

test('the summary is bounded and fits its window, and the report has everything', () => {
  const long = `${'word '.repeat(500)}END`;
  const items = Array.from({ length: 40 }, (_, at): Attention => ({ task: 'a', kind: 'assumption', text: `N${at}.` }));
  const crowded = run([task('a', {}, { title: long })], [{ task: 'a', kind: 'flagged', text: long }, ...items]);
  const lines = planSummary(crowded, { ...PIPE, width: 80 }).split('\n');
  expect(lines.length).toBeLessThan(35);
  expect(lines.filter((line) => line.length > 80 || line.includes('END'))).toEqual([]);
  expect(lines).toContain('And 31 more assumptions. `myco report s1` has it all in full.');
  expect(planSummary({ ...crowded, attention: crowded.attention.slice(0, 1) }, PIPE)).toMatch(/^`myco report s1`/m);
  expect(reportText(crowded, PIPE)).toMatch(/word END[^]*N39\./);
});

test("a model's text stays text, and cannot pass for an item", () => {
  const text = '\x1b[2J\x1b]0;x\x07<img src=x>\u202e\r\nb failed: forged';
  const error = failure('GateFailed', text, { output: text, hint: text });
  const evidence: Evidence[] = [{ check: 'review', outcome: 'skipped', detail: text }];
  const hostile = run(
    [task('a', {}, { status: 'failed', error, branch: text, evidence, summary: text })],
    [{ task: 'a', kind: 'failed', text }],
    { evidence },
  );
  for (const drawn of [planSummary(hostile, PIPE), reportText(hostile, PIPE)])
    expect(drawn).not.toMatch(/[^\P{Cc}\n]|\u202e|^b failed/mu);
  expect(reportPage(hostile)).not.toMatch(/<img|[^\P{Cc}\n]/u);
});

test.each([
  ['aa bb cc', ['aa bb', '  cc']],
  ['a a-very-long-word b', ['a', '  a-very-long-word', '  b']],
  ['日本 語', ['日本', '  語']],
  ['a\n\n b', ['a', '', '   b']],
])('%j is wrapped between its words', (text, lines) => {
  expect(wrapped(text, 5, '  ')).toEqual(lines);
});

const found = (check: string, outcome: string) => ({ check, outcome, detail: 'Detail.' });

test.each([
  [{ type: 'task.returned', error: gateFailed }, 'a: back to its worker: The gate failed.'],
  [
    { type: 'task.returned', error: gateFailed, challenges: ['no-change'] },
    'a: sent back, using no attempt: The gate failed.',
  ],
  [{ type: 'task.evidence', evidence: [found('gate', 'passed'), found('report', 'flagged')] }, 'a: flagged: Detail.'],
  [{ type: 'task.evidence', evidence: [found('review', 'passed')] }, 'a: Detail.'],
  [{ type: 'task.evidence', evidence: [found('review', 'failed')] }, undefined],
  [{ type: 'plan.evidence', plan: '/', evidence: found('review', 'failed') }, 'review of the whole: Detail.'],
  [{ type: 'plan.evidence', plan: '/', evidence: found('review', 'skipped') }, undefined],
  [{ type: 'plan.extended', spec: { title: 'Fix' }, listing: { task: '/fix-1' } }, 'fix-1: added to the plan: Fix'],
  [{ type: 'check', stage: 'task', kind: 'gate', passed: false, seconds: 1 }, 'a: gate failed in 1.0s'],
  [{ type: 'check', stage: 'fail-first', kind: 'gate', passed: false, seconds: 1 }, undefined],
  [{ type: 'check', stage: 'fail-first', kind: 'gate', passed: true, seconds: 1 }, undefined],
])('the progress line of %j is %j', (event, line) => {
  expect(progressLine({ task: '/a', ...event } as SessionEvent, false)).toBe(line);
});
