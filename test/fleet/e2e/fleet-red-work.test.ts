import { expect, test } from 'vitest';
import { EVERY_CHECK, expectEveryCheck } from '../../support/every-check.ts';
import { ON_A_FLEET, useFleets } from '../../support/fleet.ts';
import { KEY, parseRun, plan, Project } from '../../support/project.ts';
import { never } from '../../support/replies.ts';

const createFleet = useFleets();
const RED_BASE = { plan: plan('test -e fixed', '- [ ] first: A', '- [ ] second: B'), script: { '/first': [never] } };

async function cancelTheFirstTask(project: Project, args: string[]) {
  const { ended } = project.runInBackground(args);
  await project.request('/first', 0);
  await project.command('cancel', 'first');
  const { statuses, result } = parseRun(await ended);
  return { statuses, message: result.error?.message, requests: project.server.requests.length };
}

test(
  'cancelling the task that is fixing a red base stops the run, on both engines',
  { timeout: 300_000 },
  async (context) => {
    const fleet = await createFleet(context, RED_BASE);
    await fleet.worker('one');
    const embedded = await cancelTheFirstTask(await Project.create(RED_BASE), ['orchestrate', 'plan.md', '--json']);
    expect(embedded).toEqual({
      statuses: { first: 'cancelled', second: 'pending' },
      message: expect.stringContaining('the base is red'),
      requests: 1,
    });
    expect(await cancelTheFirstTask(fleet.project, ON_A_FLEET)).toEqual(embedded);
    await fleet.history('red-base');
  },
);

test(
  'held work keeps the commits of its nested plan when a later task fixes it',
  { timeout: 300_000 },
  async (context) => {
    const fleet = await createFleet(context, {
      files: { 'inner.md': plan('true', '- [ ] inner: Break it', '  - run: echo broken > state') },
      plan: plan(
        '! grep -q broken state',
        '- [ ] red: A plan\n  - plan: inner.md\n  - verify: none',
        '- [ ] fix: Fix it\n  - after: red\n  - run: echo fixed > state',
      ),
    });
    await fleet.worker('one');
    expect((await fleet.orchestrate()).statuses).toMatchObject({ red: 'done', fix: 'done' });
    expect(fleet.project.merged()).toEqual(['red/inner', 'red', 'fix']);
  },
);

test(
  'tasks are checked and reviewed on the fleet, and the whole here, once this machine has a key',
  { timeout: 300_000 },
  async (context) => {
    const fleet = await createFleet(context, EVERY_CHECK);
    await fleet.worker('one');
    const { result } = await fleet.orchestrate();
    expect([result.resumable, result.error?.message]).toEqual([true, expect.stringContaining('has no model')]);
    const resumed = parseRun(await fleet.project.run(['resume', '--json'], { env: { LAB_KEY: KEY } }));
    expectEveryCheck(fleet.project, resumed.result);
  },
);
