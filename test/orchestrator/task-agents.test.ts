import { expect, test } from 'vitest';
import { MycoError } from '../../src/core/errors.ts';
import type { OrchestratorDeps } from '../../src/orchestrator/orchestrator-deps.ts';
import { TaskAgents } from '../../src/orchestrator/task-agents.ts';
import type { TaskSpec } from '../../src/rollout/plan-records.ts';
import { recordFleetEnd } from '../../src/session/records.ts';
import { explainRefusedEdit } from '../../src/session/plan-edit-after-fleet.ts';
import { openRollout } from '../support/rollout.ts';

test('a task that is added after its fleet has gone is refused with the cause and the fix', async () => {
  const { rollout } = await openRollout([]);
  const resolveModel = () => Promise.reject(new MycoError('ConfigInvalid', 'No key is set.'));
  const deps = {
    rollout,
    resolveModel,
    roles: { named: () => ({}) },
    explainRefusedEdit: explainRefusedEdit.bind(null, rollout.state),
  } as unknown as OrchestratorDeps;
  const add = () => new TaskAgents('/', deps).prepareEdited([{ id: 'b', role: 'worker', model: 'lab/x' } as TaskSpec]);
  await expect(add()).rejects.toThrow(/^No key is set\.$/);
  await recordFleetEnd(rollout);
  await expect(add()).rejects.toThrow(/fleet has finished, so b would run on this machine.*No key.*run the plan again/);
});
