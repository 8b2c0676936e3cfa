import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { gunzipSync } from 'node:zlib';
import { bundleWorkflowCode, DefaultLogger, Runtime, Worker, type WorkflowBundle } from '@temporalio/worker';
import { beforeAll, expect, test } from 'vitest';
import { REPOSITORY } from '../support/build.ts';
import { HISTORIES } from '../support/fleet.ts';

let workflowBundle: WorkflowBundle;

beforeAll(async () => {
  const logger = new DefaultLogger('ERROR');
  Runtime.install({ logger, shutdownSignals: [], telemetryOptions: { logging: { forward: {} } } });
  workflowBundle = await bundleWorkflowCode({ workflowsPath: join(REPOSITORY, 'dist/workflow.js'), logger });
}, 90_000);

const recorded = (name: string) => gunzipSync(readFileSync(join(HISTORIES, name))).toString();

async function errorsOf(json: string) {
  const histories = (JSON.parse(json) as unknown[]).map((history, index) => ({ workflowId: String(index), history }));
  const errors: (string | undefined)[] = [];
  for await (const { error } of Worker.runReplayHistories({ workflowBundle }, histories)) errors.push(error?.name);
  return new Set(errors);
}

test.each(readdirSync(HISTORIES))('the workflow replays %s', async (name) => {
  expect(await errorsOf(recorded(name))).toEqual(new Set([undefined]));
});

test('a history that it would not have made is caught', async () => {
  const altered = recorded('setbacks.json.gz').replace('"name":"merge"', '"name":"runTask"');
  expect(await errorsOf(altered)).toEqual(new Set(['DeterminismViolationError']));
});
