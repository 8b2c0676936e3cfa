import { expect, onTestFinished, test, vi } from 'vitest';
import { Deadline } from '../../src/orchestrator/deadline.ts';

test('time while the clock is stopped does not count', () => {
  vi.useFakeTimers();
  onTestFinished(() => void vi.useRealTimers());
  const onExpiry = vi.fn();
  const deadline = new Deadline(10, onExpiry);
  deadline.run();
  vi.advanceTimersByTime(6000);
  deadline.stop();
  vi.advanceTimersByTime(60_000);
  deadline.run();
  vi.advanceTimersByTime(3999);
  expect(onExpiry).not.toHaveBeenCalled();
  vi.advanceTimersByTime(1);
  expect(onExpiry).toHaveBeenCalledOnce();
});
