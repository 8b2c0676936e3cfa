import { expect, onTestFinished, test, vi } from 'vitest';
import { WakingTimer } from '../../src/core/waking-timer.ts';
import { Deadline } from '../../src/task/deadline.ts';

test('time while the clock is stopped does not count', () => {
  vi.useFakeTimers();
  // A timer of another test file may have started the shared clock's ticker, which fake time would then not move.
  const reader = new WakingTimer(3_600_000, vi.fn());
  setInterval(() => reader.remainingMs, 100);
  onTestFinished(() => {
    reader.clear();
    vi.useRealTimers();
  });
  const onExpiry = vi.fn();
  const deadline = new Deadline(10, onExpiry);
  vi.advanceTimersByTime(6000);
  deadline.hold('paused', true);
  deadline.hold('merging', true);
  deadline.hold('paused', false);
  vi.advanceTimersByTime(60_000);
  deadline.hold('merging', false);
  vi.advanceTimersByTime(3990);
  expect(onExpiry).not.toHaveBeenCalled();
  vi.advanceTimersByTime(20);
  expect(onExpiry).toHaveBeenCalledOnce();
});
