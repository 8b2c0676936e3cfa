import { expect, test } from 'vitest';
import { useFleets } from '../../support/fleet.ts';
import { standInForKeepAwake } from '../../support/keep-awake.ts';
import type { Reply, SeenRequest } from '../../support/model-server/index.ts';
import { KEY, plan } from '../../support/project.ts';
import { calls, does, report } from '../../support/replies.ts';

const createFleet = useFleets();

test('a fleet worker reviews, escalates and waits as --overnight asks', { timeout: 300_000 }, async (context) => {
  const replies: Reply[] = [does('touch broken'), { http: { status: 500 } }, does('touch a')];
  const respond = ({ purpose }: SeenRequest): Reply => {
    if (purpose === 'probe') return { text: 'OK' };
    return purpose === 'review' ? calls(report('Good.')) : replies.shift()!;
  };
  const fleet = await createFleet(context, {
    plan: plan('test ! -e broken', '- [ ] a: Add a'),
    config: '[limits]\nrequest_retries = 0',
    server: { respond },
  });
  const { project } = fleet;
  const awake = standInForKeepAwake(project);
  const worker = await fleet.worker('one');
  // The whole is reviewed on the user's machine.
  project.env.LAB_KEY = KEY;
  const { code, stderr, events, task } = await fleet.orchestrate('--overnight', '--attempts', '1');
  expect(code, stderr + worker.printed.stderr).toBe(0);
  expect(task('a').evidence).toContainEqual(expect.objectContaining({ check: 'review', outcome: 'passed' }));
  expect(project.requests('/a').at(-1)?.body.output_config).toEqual({ effort: 'max' });
  const waits = events.flatMap((event) => (event.type === 'outage.began' ? event.until - event.time : []));
  expect(waits.map((ms) => Math.round(ms / 3_600_000))).toEqual([12]);
  // Once each for the rehearsal, the run and the landing.
  expect(awake()).toHaveLength(3);
});
