import { expect, onTestFinished, test, vi } from 'vitest';
import { Deadline } from '../../src/task/deadline.ts';

test('time while the clock is stopped does not count', () => {
  vi.useFakeTimers();
  onTestFinished(() => void vi.useRealTimers());
  const onExpiry = vi.fn();
  const deadline = new Deadline(10, onExpiry);
  vi.advanceTimersByTime(6000);
  deadline.hold('paused', true);
  deadline.hold('merging', true);
  deadline.hold('paused', false);
  vi.advanceTimersByTime(60_000);
  deadline.hold('merging', false);
  vi.advanceTimersByTime(3999);
  expect(onExpiry).not.toHaveBeenCalled();
  vi.advanceTimersByTime(1);
  expect(onExpiry).toHaveBeenCalledOnce();
});
