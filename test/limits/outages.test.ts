import { afterEach, expect, test, vi } from 'vitest';
import { failure } from '../../src/core/errors.ts';
import { NO_USAGE } from '../../src/core/usage.ts';
import type { Requester } from '../../src/limits/budget.ts';
import { Outages } from '../../src/limits/outages.ts';
import { ProviderOutages } from '../../src/limits/provider-outages.ts';
import { SessionPause } from '../../src/limits/session-pause.ts';
import { Slots } from '../../src/limits/slots.ts';
import type { Model } from '../../src/models/model.ts';
import { agentView } from '../../src/session/control/views.ts';
import { openRollout } from '../support/rollout.ts';

const [MINUTE, HOUR] = [60_000, 3_600_000];
const error = failure('ProviderUnavailable', 'It is down.');
const { signal } = new AbortController();

afterEach(() => void vi.useRealTimers());

async function setUp() {
  const { rollout } = await openRollout(['/a', '/b']);
  vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout'] });
  const stop = vi.fn();
  const outages = new Outages(rollout, new SessionPause(new Slots(2), () => undefined, stop));
  const woken: string[] = [];
  const park = (agent: string, limitMs: number, resetMs?: number) => {
    outages.meet({ subject: 'lab', error, limitMs, resetMs }, agent);
    void outages.awaitTurn('lab', agent, signal).then(() => woken.push(agent));
  };
  return { rollout, state: rollout.state, outages, park, woken, stop };
}

test('agents try one at a time, and all are let go when the wait runs out', async () => {
  const { park, woken } = await setUp();
  for (const agent of ['/a', '/b', '/c']) park(agent, 3000);
  await vi.advanceTimersByTimeAsync(2000);
  expect(woken).toEqual(['/a']);
  await vi.advanceTimersByTimeAsync(1000);
  expect(woken).toEqual(['/a', '/b', '/c']);
});

test('a stated reset is waited for beyond the limit, with no try before it', async () => {
  const { park, woken, stop } = await setUp();
  park('/a', 30 * MINUTE, 5 * HOUR);
  await vi.advanceTimersByTimeAsync(5 * HOUR - 1);
  expect(woken).toEqual([]);
  await vi.advanceTimersByTimeAsync(1);
  expect([woken, stop.mock.calls]).toEqual([['/a'], []]);
});

test('a reset that is days off pauses the session at once', async () => {
  const { park, stop } = await setUp();
  park('/a', 30 * MINUTE, 48 * HOUR);
  expect(stop).toHaveBeenCalledOnce();
});

test.each([
  ['is alone, and a probe is answered', { isUp: true, other: [] }, 8],
  ['is alone, and the provider is down', { isUp: false, other: [] }, undefined],
  ['fails while others succeed', { isUp: true, other: ['succeeded'] }, 3],
  ['fails in a brown-out', { isUp: true, other: ['failed', 'succeeded'] }, undefined],
] as const)('the round in which a request is given up, if it %s', async (_, { isUp, other }, lastRound) => {
  const { state, outages } = await setUp();
  const deps = { state, outages, outageMs: HOUR, lendSlot: vi.fn(), hasBegunElsewhere: false };
  const providers = new ProviderOutages({ ...deps, isUp: async () => isUp });
  const model = { name: 'lab' } as Model;
  const send = (address: string, kind: 'failed' | 'succeeded') => {
    const agent = { address } as Requester;
    providers.noteSent(agent, model);
    providers.report(agent, model, kind === 'failed' ? { kind, mayHaveCost: false } : { kind });
    return agent;
  };
  let failedIn: number | undefined;
  for (let round = 1; round <= 20 && !failedIn; round++) {
    const agent = send('/a', 'failed');
    for (const kind of other) send('/b', kind);
    if (!(await providers.keepsTrying(agent, model, { error, resetMs: 0, wasReached: true }, signal))) failedIn = round;
  }
  expect(failedIn).toBe(lastRound);
});

test.each([
  ['CreditExhausted', 'nowhere', false],
  ['CreditExhausted', 'before the resume', true],
  ['CreditExhausted', 'on this fleet worker', true],
  ['CreditExhausted', 'on another fleet worker', true],
  ['AuthenticationFailed', 'before the resume', false],
  ['AuthenticationFailed', 'on this fleet worker', true],
  ['AuthenticationFailed', 'on another fleet worker', false],
] as const)('whether %s is waited for, if the model has answered %s: %s', async (code, where, isWaitedFor) => {
  const { rollout, state, outages } = await setUp();
  const [agent, model] = [{ address: '/b' } as Requester, { name: 'lab' } as Model];
  const answerer = where === 'before the resume' ? 'lab' : 'another';
  rollout.appendNoWait({ type: 'reply', agent: '/a', model: answerer, parts: [], stop: 'complete', usage: NO_USAGE });
  const otherSessions = {
    answeredHere: new Set<string>(),
    hasAnsweredAnywhere: async () => where === 'on another fleet worker',
  };
  const deps = { state, outages, outageMs: HOUR, lendSlot: vi.fn(), hasBegunElsewhere: true, isUp: async () => false };
  const newSession = () => new ProviderOutages({ ...deps, otherSessions });
  if (where === 'on this fleet worker') newSession().report(agent, model, { kind: 'succeeded' });
  await newSession().keepsTrying(agent, model, { error: failure(code, 'No.'), resetMs: 0, wasReached: true }, signal);
  expect(state.outages.has('lab')).toBe(isWaitedFor);
});

test('the tree shows what an agent waits for, and shows nothing of it once the wait is over', async () => {
  const { rollout, state, outages, park } = await setUp();
  rollout.appendNoWait({ type: 'agent.spawned', agent: '/a', role: 'worker', model: 'lab', readOnly: [] });
  for (const agent of ['/a', '/b']) rollout.appendNoWait({ type: 'agent.state', agent, state: 'think' });
  const shown = (agent: string) => agentView(state.agent(agent), state, Date.now());
  park('/a', HOUR);
  expect(shown('/a')).toMatchObject({ state: 'waiting', action: expect.stringMatching(/^waiting for lab until /) });
  expect(shown('/b').state).toBe('think');
  outages.end('lab');
  expect(shown('/a')).toMatchObject({ state: 'think', action: null });
});
