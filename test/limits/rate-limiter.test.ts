import { expect, onTestFinished, test, vi } from 'vitest';
import { RateLimiter } from '../../src/limits/rate-limiter.ts';

function setUp() {
  vi.useFakeTimers();
  onTestFinished(() => void vi.useRealTimers());
  const limiter = new RateLimiter();
  const admitted: string[] = [];
  const ask = (agent: string, priority = 0, prefix?: string) =>
    void limiter.enter(agent, priority, prefix).then(() => admitted.push(agent));
  /** Those that were admitted since the last look, after `ms` more. */
  const next = async (ms = 0) => (await vi.advanceTimersByTimeAsync(ms), admitted.splice(0));
  return { limiter, ask, next };
}

test('a rate limit pauses everyone, halves the width once for its burst, and successes widen it again', async () => {
  const { limiter, ask, next } = setUp();
  const burst = ['a', 'b', 'c', 'd'];
  for (const agent of burst) ask(agent);
  expect(await next()).toEqual(burst);
  for (const agent of burst) limiter.report(agent, { kind: 'throttled', mayHaveCost: false, waitMs: 2000 });
  for (const agent of [...burst, 'e', 'f']) ask(agent);
  ask('critical', 5);
  ask('chat', Infinity);
  expect([await next(1999), await next(1)]).toEqual([[], ['chat', 'critical']]);

  const widths = [];
  for (const agent of ['chat', 'critical', 'a']) {
    limiter.report(agent, { kind: 'succeeded' });
    widths.push(await next());
  }
  expect(widths).toEqual([['a'], ['b'], ['c', 'd']]);
});

test('one sibling goes first with a shared prefix, another if it fails, and the rest when a reply starts', async () => {
  const { limiter, ask, next } = setUp();
  for (const agent of ['a', 'b', 'c', 'd']) ask(agent, 0, 'shared');
  ask('stranger');
  expect(await next()).toEqual(['a', 'stranger']);
  limiter.report('a', { kind: 'failed', mayHaveCost: false });
  expect(await next()).toEqual(['b']);
  limiter.report('b', { kind: 'started' });
  expect(await next()).toEqual(['c', 'd']);
});

test('siblings do not wait for ever on a slow first one', async () => {
  const { ask, next } = setUp();
  for (const agent of ['a', 'b']) ask(agent, 0, 'shared');
  expect([await next(9999), await next(1)]).toEqual([['a'], ['b']]);
});
