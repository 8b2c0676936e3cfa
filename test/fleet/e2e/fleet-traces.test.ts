import { expect, test } from 'vitest';
import { startCollector } from '../../support/collector.ts';
import { useFleets } from '../../support/fleet.ts';
import { plan } from '../../support/project.ts';
import { does } from '../../support/replies.ts';

const createFleet = useFleets();

test('a run on a fleet is one trace, with each span once', { timeout: 300_000 }, async (context) => {
  const collector = await startCollector();
  const fleet = await createFleet(context, {
    plan: plan('true', '- [ ] a: Do a'),
    script: { '/a': [does('touch a')] },
  });
  Object.assign(fleet.project.env, collector.env);
  await fleet.worker('one');
  expect((await fleet.orchestrate()).code).toBe(0);
  const [spans, paths] = [collector.spans(), collector.paths()];
  expect(new Set(spans.map(({ traceId }) => traceId)).size).toBe(1);
  expect(new Set(spans.map(({ spanId }) => spanId)).size).toBe(spans.length);
  expect(paths.filter((path) => /chat|!/.test(path))).toEqual([
    'invoke_workflow plan > task 1 > phase work > invoke_agent worker > chat claude-sonnet-5-6',
  ]);
  expect(paths).toContain('invoke_workflow plan');
});
