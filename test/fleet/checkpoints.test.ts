import { expect, test, vi } from 'vitest';
import { MycoError } from '../../src/core/errors.ts';
import { Checkpoints, type CheckpointDeps, type Subject } from '../../src/fleet/worker/checkpoints.ts';
import type { RolloutRecord } from '../../src/rollout/records.ts';

test.each([
  ['nothing has ended', {}, {}, 1],
  ['the session has ended', { ending: {} }, {}, 0],
  ['the task has ended', {}, { phase: undefined }, 0],
])('a checkpoint that fails is reported only amid work: %s', async (_, ofSession, ofTask, reports) => {
  const task = { address: '/a', started: {}, phase: 'work' };
  const state = { agents: new Map(), tasks: new Map([['/a', task]]), plans: new Map() };
  const backUp = vi.fn(async () => {
    Object.assign(state, ofSession);
    Object.assign(task, ofTask);
    throw new MycoError('GitFailed', 'The worktree is gone.');
  });
  const onFailure = vi.fn();
  const remote = { staging: { present: async () => [] }, lease: { append: async () => '' } };
  const checkpoints = new Checkpoints({
    ...remote,
    earlier: [],
    intervalMs: 60_000,
    onFailure,
  } as unknown as CheckpointDeps);
  const subject = {
    rollout: { state },
    stopped: new AbortController().signal,
    orchestrator: { driverOf: () => ({ backUp }) },
  };
  checkpoints.add({ seq: 1 } as RolloutRecord);
  checkpoints.watch(subject as unknown as Subject);
  await checkpoints.around(async () => undefined);
  await vi.waitUntil(() => backUp.mock.calls.length > 0, { timeout: 30_000 });
  await checkpoints.finish({ ...state, tasks: new Map() } as never, undefined);
  expect(onFailure).toHaveBeenCalledTimes(reports);
});
