import { expect, test } from 'vitest';
import { Events } from '../../src/session/control/events.ts';
import { redactedText } from '../../src/session/control/streamed-text.ts';
import type { Supervisor } from '../../src/supervisor/supervisor.ts';
import type { DraftDelta } from '../../src/supervisor/run-and-restart.ts';

test('a key that streams a letter at a time is redacted, and a retry drops the start of one', () => {
  const key = 'sk-test-0123456789';
  let push = (_delta: DraftDelta): void => undefined;
  const workers = { watchDrafts: (listener: typeof push) => ((push = listener), () => undefined) };
  const supervisor = { workers } as Supervisor;
  let seen = '';
  redactedText(supervisor, new Events(undefined, () => undefined), [key])(({ text }) => (seen += text));
  const stream = (id: string, words: string) =>
    words.split('').forEach((text) => push({ agent: '/', id, isCompacting: false, reasoning: '', text }));

  stream('first', `ask ${key} or ${key.slice(0, 10)}`);
  stream('retry', 'again');
  expect(seen).toBe('ask [redacted key] or again');
});
