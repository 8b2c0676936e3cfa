import { expect, test } from 'vitest';
import { withoutNoise } from '../../src/actors/noise.ts';
import { Transcript } from '../../src/actors/transcript.ts';
import { text } from '../../src/core/messages.ts';
import { NO_USAGE } from '../../src/core/usage.ts';
import type { AgentEntry } from '../../src/rollout/records.ts';

interface Turn {
  name?: string;
  input: object;
  output?: string;
  cutShort?: boolean;
  mail?: { from: string; kind: 'message' | 'assignment' | 'notice'; words: string };
}

const agent = '/a';
const runs = (command: string, output = 'failed'): Turn => ({ input: { command }, output });
const waits = (output: string, words?: string): Turn => ({
  name: 'wait',
  input: {},
  output,
  mail: words ? { from: 'myco', kind: 'message', words } : undefined,
});

function recordsOf({ name = 'bash', input, output = '', cutShort, mail }: Turn, id: string): AgentEntry[] {
  const parts = [{ type: 'call' as const, id, name, arguments: JSON.stringify(input) }];
  return [
    { type: 'reply', agent, model: 'm', stop: 'complete', usage: NO_USAGE, parts },
    { type: 'tool.result', agent, callId: id, content: text(output), isError: false, cutShort },
    ...(mail ? [{ type: 'prompt' as const, agent, content: text(mail.words), mail: [1], sources: [mail] }] : []),
  ];
}

/** Plays up to 35 turns, and says after which the agent is warned and stopped. Each turn starts from a replay, as after a crash. */
function verdicts(turnAt: (index: number) => Turn, { compacts = false } = {}): string {
  let history: AgentEntry[] = [];
  const replay = () => {
    const transcript = new Transcript();
    for (const entry of history) transcript.apply(entry);
    return transcript.loopWatch;
  };
  const steps: string[] = [];
  for (let index = 0; index < 35; index++) {
    history.push(...recordsOf(turnAt(index), `call${index}`));
    const step = replay().loop?.step;
    if (step) steps.push(`${step} ${index + 1}`);
    if (step === 'stop') break;
    if (step) history.push({ type: 'prompt', agent, content: [], mail: [], isLoopWarning: true });
    const summary = { content: [], orders: [], summary: '', tokens: 0, tokensBefore: 0 };
    if (compacts) history = [{ type: 'compacted', agent, cause: 'threshold', ...summary, loopCount: replay().count }];
  }
  return steps.join(', ');
}

const withMail = (from: string, kind: 'message' | 'assignment' | 'notice') => (n: number) => ({
  ...runs('make'),
  mail: n === 6 ? { from, kind, words: 'Go on.' } : undefined,
});

test.for<[string, (n: number) => Turn, string]>([
  ['one call', () => runs('make'), 'warn 5, stop 10'],
  ['one call with noise', (n) => runs('make', `failed in ${n}.5s`), 'warn 5, stop 10'],
  ['reordered arguments', (n) => ({ input: n % 2 ? { a: 1, b: 2 } : { b: 2, a: 1 } }), 'warn 5, stop 10'],
  ['a cycle of 2', (n) => runs(`make ${n % 2}`), 'warn 6, stop 11'],
  ['a cycle of 3', (n) => runs(`make ${n % 3}`), 'warn 9, stop 15'],
  ['a cycle of 4', (n) => runs(`make ${n % 4}`), 'warn 12, stop 20'],
  ['a cycle of 6', (n) => runs(`make ${n % 6}`), 'warn 16, stop 26'],
  ['two calls in no order', (n) => runs(`make ${'0100110'[n % 7]}`), 'warn 6, stop 11'],
  ['a poll that sleeps', () => runs('cd x\nsleep 5; cat status'), 'warn 15, stop 25'],
  ['a cycle of 6 that sleeps', (n) => runs(`sleep ${n % 6}`), 'warn 20, stop 30'],
  ['a wait for nothing', () => waits('The wait is over.'), 'warn 5, stop 10'],
  [
    'the same job, again and again',
    (n) => (n % 2 ? waits('You have mail.', `job-${n} failed`) : runs('make', `Started job-${n}.`)),
    'warn 16, stop 26',
  ],
  ['a crash', (n) => (n === 6 ? { ...runs('make', 'Interrupted.'), cutShort: true } : runs('make')), 'warn 5, stop 10'],
  ['a notice', withMail('myco', 'notice'), 'warn 5, stop 10'],
  ['mail from the user', withMail('user', 'message'), 'warn 5, warn 12, stop 17'],
  ['a new assignment', withMail('myco', 'assignment'), 'warn 5, warn 12, stop 17'],
  ['a warning that is heeded', (n) => runs(n < 5 ? 'make' : `make ${n}`), 'warn 5'],
  ['a counter', (n) => runs('cat count', String(n)), ''],
  ['a slow percentage', (n) => runs('sleep 1; cat status', `${Math.floor(n / 10)}%`), ''],
  ['a growing log', (n) => runs('cat log', '12:00:01 tick\n'.repeat(n)), ''],
  ['edits that differ', (n) => (n % 2 ? runs('make') : { name: 'edit', input: { new_str: `wait ${n}ms` } }), ''],
  ['a wait that times out', () => waits('Timed out after 60 s.'), ''],
  ['a wait that mail ends', () => waits('You have mail.', 'Tick.'), ''],
])('%s, with and without compactions', ([, turnAt, expected]) => {
  expect([verdicts(turnAt), verdicts(turnAt, { compacts: true })]).toEqual([expected, expected]);
});

test.for([
  ['1 failed in 0.52s', '1 failed in 12.07s'],
  ['Time:    987 ms', 'Time:  1m 2s'],
  ['real\t0m0.003s', 'real\t1m10.250s'],
  ['# duration_ms 41.2', '# duration_ms 7'],
  ['{"elapsed": 0.1}', '{"elapsed": 3}'],
  ['2031-01-02T03:04:05.678Z no', '2031-01-03T13:14:15.001Z no'],
  ['Thu Jan  2 03:04:05 UTC 2031', 'Thu Jan  2 03:04:59 UTC 2031'],
  ['at 1900000000', 'at 1900000001234567890'],
  ['PID: 12 died', 'PID: 3456 died'],
  ['(node:12) no', '(node:345) no'],
  ['bash: line 1:    12 Killed', 'bash: line 1: 34567 Killed'],
  ['no /tmp/build-123/out', 'no /tmp/build-98/out'],
  ['no /scratch/tmp.Zx81kQpLm2', 'no /scratch/tmp.aaB7cD9eF0'],
  ['no /scratch/run-aB3dEf/x', 'no /scratch/run-Q9zzk1/x'],
  ['is in /s/output/0a1b2c3d-4e5f.log ]', 'is in /s/output/99887766-aabb.log ]'],
  ['<Cart at 0x7f3a2c001d90>', '<Cart at 0x7f99aa001e10>'],
])('%j and %j differ only in noise', ([one, other]) => {
  expect(withoutNoise(one!)).toBe(withoutNoise(other!));
});

test.for([
  '# of 90 done',
  '#%',
  '#/90',
  '# MB',
  '# samples',
  '# modules',
  'process # of 90',
  'cart.ts:#:10',
  'cart.ts:10:#',
  'part-0000#',
  '/tmp/out/frame#.png',
])('the number in %j is not noise', (form) => {
  expect(withoutNoise(form.replace('#', '11'))).not.toBe(withoutNoise(form.replace('#', '12')));
});

test('hostile output is read in linear time', () => {
  const began = process.cpuUsage();
  for (const unit of ['1', '1s', '1.', ' ', 'a-', '==1', 'tmp', '1:', '/tmp/']) withoutNoise(unit.repeat(100_000));
  expect(process.cpuUsage(began).user).toBeLessThan(3e6);
});
