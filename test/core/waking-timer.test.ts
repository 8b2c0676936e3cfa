import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import type * as wakingTimer from '../../src/core/waking-timer.ts';

// Test files share their modules. A copy of its own has a clock that no real timer of another file has moved.
const OWN_COPY = '../../src/core/waking-timer.ts?own-clock';
const { WakingTimer } = (await import(OWN_COPY)) as typeof wakingTimer;

beforeEach(() => void vi.useFakeTimers());
afterEach(() => void vi.useRealTimers());

test('a refreshed timer counts from the start, and a cleared one never fires', () => {
  const [refreshed, cleared] = [vi.fn(), vi.fn()];
  const timers = [new WakingTimer(1000, refreshed), new WakingTimer(1000, cleared)] as const;
  vi.advanceTimersByTime(900);
  timers[0].refresh();
  timers[1].clear();
  timers[1].refresh();
  vi.advanceTimersByTime(999);
  expect(refreshed).not.toHaveBeenCalled();
  vi.advanceTimersByTime(1);
  expect([refreshed.mock.calls.length, cleared.mock.calls.length, vi.getTimerCount()]).toEqual([1, 0, 0]);
});

test("a limit that is too long for Node's own timers does not expire at once", () => {
  const onExpiry = vi.fn();
  const timer = new WakingTimer(2 ** 32, onExpiry);
  vi.advanceTimersByTime(1000);
  expect([onExpiry.mock.calls.length, timer.remainingMs]).toEqual([0, 2 ** 32 - 1000]);
  timer.clear();
});

test('an hour in which the thread did not run costs a timer 0.2 s', () => {
  const timer = new WakingTimer(1000, vi.fn());
  const now = vi.spyOn(performance, 'now').mockReturnValue(performance.now() + 3_600_000);
  expect(timer.remainingMs).toBe(800);
  now.mockRestore();
  timer.clear();
});
