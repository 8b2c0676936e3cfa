import { expect, test } from 'vitest';
import { redactor } from '../../src/core/secrets.ts';
import type { RolloutRecord } from '../../src/rollout/records.ts';
import { SpanContent } from '../../src/traces/content.ts';
import { SpanFold } from '../../src/traces/span-fold.ts';

const KEY = 'a-key-of-some-length';
const usage = { inputTokens: 1, outputTokens: 2, cacheReadTokens: 30, cacheWriteTokens: 400, costUsd: 0.5 };
const error = { code: 'RateLimited', message: 'private' };
const session = (more = {}) => ({ type: 'session', id: 's', title: 'private', ...more });
const spawned = (agent = '/', more = {}) => ({ type: 'agent.spawned', agent, role: 'main', model: 'p/m', ...more });
const state = (name: string, agent = '/') => ({ type: 'agent.state', agent, state: name });
const reply = (parts: object[] = []) => ({ type: 'reply', agent: '/', model: 'p/m', stop: 'complete', parts, usage });
const turn = [state('think'), reply(), { type: 'agent.ended', agent: '/', outcome: { status: 'done' } }];
const [RESUMED, ENDED] = [{ type: 'session.resumed' }, { type: 'session.ended', status: 'done' }];

/** The time of each record is its number. */
function spansOf(entries: object[], isCaptured = false, isCopied = false) {
  const fold = new SpanFold(new SpanContent(isCaptured, redactor([KEY])), { isCopied });
  return entries.flatMap((entry, at) => fold.apply({ seq: at + 1, time: at + 1, ...entry } as RolloutRecord));
}

const linesOf = (entries: object[]) =>
  spansOf(entries).map(({ name, start, end, failure }) => `${name} ${start}-${end} ${failure?.code ?? ''}`.trim());

test.for<[string, object[], string[]]>([
  [
    'a retry',
    [state('think'), { type: 'agent.retry', agent: '/', error, waitMs: 0.5 }, reply()],
    ['chat m 3-4 RateLimited', 'wait retry 4-4.5', 'chat m 4.5-5'],
  ],
  ['a summary', [state('think'), { type: 'summarised', agent: '/', usage }, reply()], ['chat m 3-4', 'chat m 4-5']],
  ['an interrupt', [state('think'), state('observe'), state('think')], ['chat m 3-4 Interrupted']],
  [
    'a request that ends its agent',
    [state('think'), state('observe'), { type: 'agent.ended', agent: '/', outcome: { status: 'failed', error } }],
    ['chat m 3-4 RateLimited', 'invoke_agent main 3-5 RateLimited'],
  ],
  [
    'a kill',
    [state('think'), { type: 'notice' }, RESUMED],
    ['chat m 3-4 Killed', 'invoke_agent main 3-4 Killed', 'invoke_workflow prompt 1-4 Killed'],
  ],
  [
    'a call that is denied',
    [
      reply([{ type: 'call', id: 'c', name: 'bash' }]),
      { type: 'approval.requested', agent: '/', id: '1', waits: true },
      { type: 'approval.decided', agent: '/', id: '1', allowed: false },
      { type: 'tool.result', agent: '/', callId: 'c', isError: true, content: [] },
    ],
    ['chat m 3-3', 'wait approval 4-5', 'execute_tool bash 6-6 NotRun'],
  ],
  ['a wait', [{ type: 'agent.started', agent: '/' }, state('waiting'), state('queued')], ['wait mail 4-5']],
  [
    'an outage that is extended',
    ['began', 'began', 'ended'].map((step) => ({ type: `outage.${step}`, subject: 'disk', error })),
    ['wait outage 3-5'],
  ],
  [
    'a gate that is meant to fail',
    [{ type: 'check', kind: 'gate', stage: 'fail-first', passed: false, seconds: 0.002 }],
    ['gate fail-first 1-3'],
  ],
])('%s', ([, entries, lines]) => expect(linesOf([session(), spawned(), ...entries])).toEqual(lines));

test('input tokens include the cached ones, and only the cost is added up above a request', () => {
  const [request, agent, , , run] = spansOf([session(), spawned(), ...turn, ...turn, ENDED]);
  expect(request?.attributes).toMatchObject({ 'gen_ai.usage.input_tokens': 431, 'myco.cost.usd': 0.5 });
  expect(Object.keys(agent!.attributes).join()).not.toContain('usage');
  expect(run?.attributes['myco.cost.total_usd']).toBe(1);
});

test('each turn of a chat is a trace, which ends with the turn and outlasts a kill', () => {
  const spans = spansOf([session({ title: '' }), spawned(), ...turn, state('think'), RESUMED, ...turn]);
  const traces = [...new Set(spans.map(({ traceId }) => traceId))];
  expect(spans.map(({ traceId }) => traces.indexOf(traceId))).toEqual([0, 0, 1, 1, 1, 1]);
  expect(spans.filter(({ parent }) => !parent)).toHaveLength(2);
});

test('ids come from the session and its records, and a fork repeats nothing', () => {
  const idsOf = (more = {}) => spansOf([session(more), spawned(), ...turn, ENDED]).map(({ spanId }) => spanId);
  expect(idsOf()).toEqual(idsOf());
  expect(new Set([...idsOf(), ...idsOf({ id: 'other' })]).size).toBe(6);
  expect(idsOf({ forkOf: { seq: 5 } })).toEqual([]);
});

test('to attach to a fleet again ends no span', () => {
  const entries = [session(), spawned(), state('think'), RESUMED, reply(), { type: 'fleet.ended' }, RESUMED];
  expect(spansOf(entries, false, true)).toMatchObject([{ name: 'chat m', start: 3, end: 5 }]);
});

test('a reviewer is below the phase that it judges', () => {
  const phase = { type: 'task.phase', task: '/a', phase: 'gate' };
  const review = [spawned('/a/review', { isReviewer: true }), state('think', '/a/review')];
  expect(spansOf([session(), phase, ...review, ENDED])[1]).toMatchObject({
    parent: { name: 'phase gate' },
    attributes: { 'myco.agent.is_reviewer': true },
  });
});

test('content is left out, or else redacted and cut', () => {
  const said = reply([{ type: 'text', text: `private ${KEY} ${'x'.repeat(100_000)}` }]);
  const entries = [session(), spawned(), said, { ...ENDED, status: 'failed', error }];
  expect(JSON.stringify(spansOf(entries))).not.toContain('private');
  const [request] = spansOf(entries, true);
  expect(request?.attributes['gen_ai.output.messages']).toMatch(/private \[redacted key\] x{3900,4000} /);
});
