import { expect, test } from 'vitest';
import type { Reply, SeenRequest } from '../support/model-server/index.ts';
import { plan, Project } from '../support/project.ts';
import { calls, held, report } from '../support/replies.ts';

const IDS = ['a', 'b', 'c', 'd', 'e', 'f'];
const TASKS = IDS.map((id) => `- [ ] ${id}: Task`);

test('in a rate-limit storm, workers come back no sooner than told, and all finish', async () => {
  const refusedAt = new Map<string, number>();
  const gaps: number[] = [];
  let inFlight = 0;
  const respond = async ({ agent, closed }: SeenRequest): Promise<Reply> => {
    if (refusedAt.has(agent)) gaps.push(performance.now() - refusedAt.get(agent)!);
    if (inFlight >= 2) {
      refusedAt.set(agent, performance.now());
      return { http: { status: 429, headers: { 'retry-after': '1' } } };
    }
    inFlight++;
    void closed.then(() => inFlight--);
    // The first two are held until there has been a storm.
    await project.server.seen(() => project.server.requests.length >= 3);
    return calls(report());
  };
  const project: Project = await Project.create({
    plan: plan('true', ...TASKS),
    server: { respond },
    config: '[limits]\nrequest_retries = 0',
  });
  expect((await project.orchestrate()).code).toBe(0);
  expect([project.merged().sort(), gaps.length > 0]).toEqual([IDS, true]);
  expect(Math.min(...gaps)).toBeGreaterThanOrEqual(1000);
});

test('with a long shared context, siblings follow once the first reply has started', async () => {
  const first = held(calls(report()));
  const respond = (request: SeenRequest) => (project.server.requests[0] === request ? first.step() : calls(report()));
  const project: Project = await Project.create({
    plan: plan('true', `${'Context. '.repeat(2000)}\n`, ...TASKS),
    server: { respond },
  });
  const run = project.orchestrate();
  await project.server.seen(() => true);
  await project.reaches(Object.fromEntries(IDS.map((id) => [`/${id}`, 'think'])));
  expect(project.server.requests).toHaveLength(1);
  first.release();
  expect([(await run).code, project.server.requests.length]).toEqual([0, 6]);
});
