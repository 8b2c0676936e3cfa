import { expect, onTestFinished, test, vi } from 'vitest';
import { configSchema } from '../../src/config/schema.ts';
import { Approvals } from '../../src/supervisor/approvals.ts';
import { openRollout } from '../support/rollout.ts';

test('a request does not expire while someone watches, and does once they have left', async () => {
  const { rollout } = await openRollout([]);
  vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout', 'setInterval', 'clearInterval', 'performance'] });
  onTestFinished(() => void vi.useRealTimers());
  const approvals = new Approvals(rollout, { ...configSchema.parse({}).approvals, timeout_seconds: 10 }, true);
  const refusal = approvals.request('/', { tool: 'bash', input: {}, action: 'a', reason: 'b' });
  for (let second = 0; second < 30; second++) {
    approvals.noteViewer();
    vi.advanceTimersByTime(1000);
  }
  expect(rollout.state.pendingApprovals()).toHaveLength(1);
  vi.advanceTimersByTime(20_000);
  expect(await refusal).toContain('timed out');
});
