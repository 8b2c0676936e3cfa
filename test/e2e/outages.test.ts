import { expect, test } from 'vitest';
import type { Reply, SeenRequest } from '../support/model-server/index.ts';
import { plan, Project } from '../support/project.ts';
import { does } from '../support/replies.ts';

const TASKS = ['- [ ] a: Make a', '- [ ] b: Make b', '- [ ] c: Make c'];
const DONE = { a: 'done', b: 'done', c: 'done' };
const PATIENT = '[limits]\nrequest_retries = 0\noutage_minutes = 60';
const IMPATIENT = '[limits]\nrequest_retries = 0\noutage_minutes = 0.02';

const work = ({ agent, purpose }: SeenRequest): Reply =>
  purpose === 'probe' ? { text: 'OK' } : does(`echo made > ${agent.slice(1)}.txt`);

/** A provider that answers the first task, then answers with `http` until `isOver`. */
function failsAfterFirstTask(http: NonNullable<Reply['http']>, isOver: (refusals: number) => boolean) {
  let refusals = 0;
  return (request: SeenRequest): Reply => {
    if (request.agent === '/a' || isOver(refusals)) return work(request);
    refusals++;
    return { http };
  };
}

test.each<[string, NonNullable<Reply['http']>]>([
  ['an outage', { status: 500 }],
  ['spent credit', { status: 402 }],
  ['an expired key', { status: 401 }],
])('%s is waited out, and costs no attempt', async (_, http) => {
  const respond = failsAfterFirstTask(http, (refusals) => refusals >= 2);
  const project = await Project.create({ plan: plan('true', ...TASKS), config: PATIENT, server: { respond } });
  const { code, statuses, events, result } = await project.orchestrate('-j', '1');
  expect([code, statuses]).toEqual([0, DONE]);
  expect(result.tasks.map(({ attempts }) => attempts)).toEqual([1, 1, 1]);
  expect(events.filter(({ type }) => type.startsWith('outage.'))).toMatchObject([
    { type: 'outage.began', subject: expect.stringContaining('lab/') },
    { type: 'outage.ended' },
  ]);
});

test('a wait that runs out pauses the plan, says what it waited for, and resume goes on from there', async () => {
  let isOver = false;
  const respond = failsAfterFirstTask({ status: 500 }, () => isOver);
  const project = await Project.create({ plan: plan('true', ...TASKS), config: IMPATIENT, server: { respond } });
  const { code, stdout, stderr } = await project.run(['orchestrate', 'plan.md', '-j', '1']);
  expect(code).toBe(3);
  expect(stdout + stderr).toMatch(/waiting for lab\/\S+ until \d/i);
  isOver = true;
  const resumed = await project.resume();
  expect([resumed.code, resumed.statuses, project.merged()]).toEqual([0, DONE, ['a', 'b', 'c']]);
});

test('a request that always fails holds up no other task, and pauses nothing', async () => {
  const respond = (request: SeenRequest) =>
    request.agent === '/a' && request.purpose !== 'probe' ? { http: { status: 500 } } : work(request);
  const project = await Project.create({ plan: plan('true', ...TASKS), config: PATIENT, server: { respond } });
  const { code, statuses } = await project.orchestrate('-j', '2');
  expect([code, statuses]).toEqual([1, { ...DONE, a: 'failed' }]);
});

test('a key that has never worked fails at once, with its cause', async () => {
  const server = { respond: () => ({ http: { status: 401 } }) };
  const project = await Project.create({ plan: plan('true', ...TASKS), config: PATIENT, server });
  const { code, task, events } = await project.orchestrate();
  expect([code, task('a').error?.code]).toEqual([1, 'AuthenticationFailed']);
  expect(events.filter(({ type }) => type === 'outage.began')).toEqual([]);
});
