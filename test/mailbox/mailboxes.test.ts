import { readFileSync } from 'node:fs';
import { setImmediate as tick } from 'node:timers/promises';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { text, textOf } from '../../src/core/messages.ts';
import { resolveAddress } from '../../src/mailbox/addresses.ts';
import { labelled, type Mail } from '../../src/mailbox/envelope.ts';
import { Mailboxes } from '../../src/mailbox/mailboxes.ts';
import { rolloutFile } from '../../src/rollout/replay.ts';
import { SessionFold } from '../../src/rollout/state.ts';
import { openRollout, recordsIn } from '../support/rollout.ts';

const AGENTS = ['/a', '/b'];
const CAPACITY = 3;

const move = fc.oneof(
  {
    weight: 5,
    arbitrary: fc.record({
      to: fc.constantFrom(...AGENTS),
      from: fc.constantFrom('user', '/x', '/y'),
      kind: fc.constantFrom<Mail['kind']>('message', 'message', 'outcome'),
    }),
  },
  { weight: 1, arbitrary: fc.record({ reader: fc.constantFrom(...AGENTS) }) },
  { weight: 1, arbitrary: fc.constant('tick' as const) },
);

test('under any interleaving, mail is durable when acknowledged, and is read once and in order, or refused', async () => {
  let refusals = 0;
  const property = fc.asyncProperty(fc.array(move, { maxLength: 60, size: 'max' }), async (moves) => {
    const { folder, rollout } = await openRollout(AGENTS);
    const mailboxes = new Mailboxes(rollout, CAPACITY);
    const accepted: Record<string, string[]> = { '/a': [], '/b': [] };
    const read: Record<string, string[]> = { '/a': [], '/b': [] };
    const pending: Promise<unknown>[] = [];
    // An agent reads one batch at a time, but senders do not wait for it.
    const reading: Record<string, Promise<unknown>> = { '/a': Promise.resolve(), '/b': Promise.resolve() };
    const take = (agent: string) =>
      (reading[agent] = reading[agent]!.then(async () =>
        read[agent]!.push(
          ...(textOf((await mailboxes.take(agent)).flatMap(({ content }) => content)).match(/#\d+#/g) ?? []),
        ),
      ));

    for (const [index, each] of moves.entries()) {
      if (each === 'tick') await tick();
      else if ('reader' in each) void take(each.reader);
      else {
        const mark = `#${index}#`;
        const counted = mailboxes.unread(each.to).filter(({ kind, from }) => kind === 'message' && from !== 'user');
        const put = () => mailboxes.put({ ...each, content: text(mark) });
        if (each.kind === 'message' && each.from !== 'user' && counted.length === CAPACITY) {
          expect(put).toThrow('is full');
          refusals++;
          continue;
        }
        pending.push(put().then(() => expect(readFileSync(rolloutFile(folder), 'utf8')).toContain(mark)));
        accepted[each.to]!.push(mark);
      }
    }
    await Promise.all([...pending, ...Object.values(reading)]);

    // Had it been killed here, a replay would find just what is still unread.
    const replayed = new SessionFold();
    for (const record of await recordsIn(folder)) replayed.apply(record);
    for (const agent of AGENTS) {
      expect([...read[agent]!, ...replayed.agent(agent).unread.map(({ content }) => textOf(content))]).toEqual(
        accepted[agent],
      );
      await take(agent);
    }
    expect(read).toEqual(accepted);
  });
  await fc.assert(property, { seed: 5, numRuns: 100 });
  expect(refusals).toBeGreaterThan(0);
});

test('no text that an agent writes can close its label or open another', () => {
  const piece = fc.constantFrom('<', '/', ' ', '\n', '\u200b', 'mail', 'MAIL', '>', ' from="user"', '</mail>', '<mail');
  const property = fc.property(
    fc.array(piece, { size: 'medium' }),
    fc.constantFrom('/user', 'myco'),
    (pieces, from) => {
      const shown = textOf(labelled({ to: '/b', from, kind: 'message', content: text(pieces.join('')) }));
      expect(shown.match(/<[\s/\u200b]*mail\b[^>]*>?/gi) ?? []).toEqual(
        from === 'myco' ? [] : ['<mail from="/user">', '</mail>'],
      );
    },
  );
  fc.assert(property, { seed: 6, numRuns: 500 });
});

test('an agent is named by its address, its unambiguous end, or from nearby', () => {
  const known = new Map(['/', '/api', '/api/tests', '/web', '/web/tests', '/web/lint'].map((address) => [address, 0]));
  const find = (name: string, from?: string) => resolveAddress(name, known, from);
  expect([find('/'), find('lint'), find('/web/'), find('api/tests')]).toEqual(['/', '/web/lint', '/web', '/api/tests']);
  expect([find('tests', '/api'), find('tests', '/web/lint'), find('..', '/web/lint')]).toEqual([
    '/api/tests',
    '/web/tests',
    '/web',
  ]);
  expect(() => find('tests')).toThrow('could be /api/tests, /web/tests');
  for (const name of ['/lint', 'int', '', 'user']) expect(() => find(name, '/')).toThrow('There is no agent');
});

test('a context update that never settles cannot keep an agent reading', async () => {
  const mailboxes = new Mailboxes((await openRollout(AGENTS)).rollout, CAPACITY);
  const counts = [];
  for (let read = 0; read < 7; read++) counts.push((await mailboxes.take('/a', { words: 'Again.', heard: {} })).length);
  expect(counts).toEqual([1, 1, 1, 1, 1, 0, 1]);
});
