/* Questions and long waits, as the hooks, the progress lines, the logs and the terminal tell of them. */
import type { WriteStream } from 'node:tty';
import { expect, onTestFinished, test, vi } from 'vitest';
import { sessionEventLines } from '../../cli/chat/session-events.ts';
import { BellAndTitle } from '../../cli/tui/bell-and-title.ts';
import { alertLine } from '../../cli/tui/event-lines.ts';
import { transcriptEntry } from '../../cli/tui/transcript.ts';
import { configSchema } from '../../src/config/schema.ts';
import { onAbort } from '../../src/core/abort.ts';
import { failure } from '../../src/core/errors.ts';
import { redactor } from '../../src/core/secrets.ts';
import type { HostApi } from '../../src/hosts/protocol.ts';
import type { SessionEvent } from '../../src/index.ts';
import { SessionFold } from '../../src/rollout/state.ts';
import { Hooks } from '../../src/tool-runtime/hooks.ts';
import { KEY } from '../support/project.ts';

const time = new Date(2031, 0, 2, 23, 50).getTime();
const wait = { subject: 'lab/coder', error: failure('ProviderUnavailable', 'HTTP 500.'), until: time + 1_800_000 };
const event = (entry: object) => ({ seq: 1, time, ...entry }) as SessionEvent;
const ASKED = event({ type: 'task.asked', task: '/api', question: 'In\n\x1b]2;owned\x07cents?' });
const UNANSWERED = event({ type: 'task.ended', task: '/api', status: 'failed', error: failure('NeedsAnswer', 'Hm?') });
const BEGAN = event({ type: 'outage.began', ...wait });
const ENDED = event({ type: 'outage.ended', subject: wait.subject });

/** Hooks with one `attention` hook, whose command is not run. */
function hooksThat(behave: 'end' | 'hang') {
  const told: unknown[] = [];
  const exec = async ({ stdin }: { stdin: string }, signal: AbortSignal) => {
    told.push(JSON.parse(stdin));
    if (behave === 'hang') await new Promise<void>((resolve) => onAbort(signal, resolve));
    return { ending: 'exited', exitCode: 0, stdout: '', stderr: '' };
  };
  const state = Object.assign(new SessionFold(), { task: () => ({}) });
  state.apply(event({ type: 'session', id: 's1', project: '/shop', title: 'plan.md', terms: {} }));
  const { hooks } = configSchema.parse({ hooks: { attention: [{ command: 'tell', timeout_seconds: 1 }] } });
  const deps = { hooks, session: 's1', project: '/shop', state, redact: redactor([KEY]), warn: () => undefined };
  return { told, state, hooks: new Hooks({ ...deps, api: { exec } as unknown as HostApi }) };
}

test('a question is told once, and so is each wait, with a record or without', async () => {
  const { hooks, state, told } = hooksThat('end');
  hooks.alertFor(ASKED);
  hooks.alertFor(UNANSWERED);
  hooks.waitBegan({ ...wait, error: failure('DiskFull', `${'.'.repeat(590)}${KEY}`) });
  for (const record of [BEGAN, ENDED, BEGAN, BEGAN]) {
    state.apply(record);
    hooks.alertFor(record);
  }
  await hooks.finishAlerts();
  expect(told).toMatchObject([
    {
      kind: 'question',
      task: 'api',
      text: 'myco: shop, plan.md\napi asks: In cents?\nAnswer: myco steer api "…" --session s1',
    },
    { kind: 'wait', error: { code: 'DiskFull' }, text: expect.not.stringContaining(KEY.slice(0, 7)) },
    {
      kind: 'wait',
      ...wait,
      text: expect.stringMatching(/lab\/coder, until Jan 03 00:20: HTTP 500[^]*myco resume s1/),
    },
  ]);
});

test('the end waits one timeout for a hook that hangs, however many alerts are queued', async () => {
  const { hooks, told } = hooksThat('hang');
  for (const subject of ['a', 'b', 'c']) hooks.waitBegan({ ...wait, subject });
  await hooks.finishAlerts();
  expect(told).toHaveLength(1);
});

test.for([
  [ASKED, /api:? asks:?\s+In\s+cents\?\s+myco steer api "…" answers it/],
  [BEGAN, /waiting for lab\/coder until Jan 03 00:20:?\s+HTTP 500\./],
  [ENDED, /the wait for lab\/coder is over/],
] as const)('%j is drawn beside JSON, in the chat and in the logs', ([record, expected]) => {
  expect(alertLine(record)).toMatch(expected);
  expect(sessionEventLines(record, 100).join('\n')).toMatch(expected);
  expect(transcriptEntry(record, (_, words) => words, false)).toMatch(expected);
});

test.for([true, false])('the bell and the title follow questions and waits, if isTTY is %s', (isTTY) => {
  vi.useFakeTimers();
  vi.stubEnv('TERM', 'xterm');
  onTestFinished(() => void (vi.useRealTimers(), vi.unstubAllEnvs()));
  const written: string[] = [];
  const terminal = { isTTY, writable: true, write: (output: string) => written.push(output) };
  const bellAndTitle = new BellAndTitle(terminal as unknown as WriteStream);
  bellAndTitle.show([]);
  for (const record of [ASKED, UNANSWERED, BEGAN, BEGAN, ENDED]) {
    bellAndTitle.onEvent(record);
    vi.runAllTimers();
  }
  bellAndTitle.close();
  const title = (words: string) => `\x1b]2;${words}\x1b\\`;
  const expected = [
    `\x1b[22;0t${title('myco')}`,
    `${title('(!) myco, 1 question')}\x07`,
    title('myco'),
    `${title('myco, waiting')}\x07`,
    title('myco'),
    `${title('')}\x1b[23;0t`,
  ];
  expect(written).toEqual(isTTY ? expected : []);
});
