import { setImmediate as settle } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { Slots } from '../../src/limits/slots.ts';

test('slots go by priority, then by arrival, and never to one who has left the queue', async () => {
  const slots = new Slots(1);
  const admitted: string[] = [];
  const leaves = new AbortController();
  const ask = (name: string, priority: number) => void slots.take(name, priority).then(() => admitted.push(name));
  ask('first', 0);
  ask('low', 1);
  ask('high', 2);
  ask('also-high', 2);
  const gone = slots.take('gone', 9, leaves.signal);
  leaves.abort();
  await gone;

  for (let round = 1; round <= 4; round++) {
    await settle();
    expect(admitted).toHaveLength(round);
    slots.release(admitted.at(-1)!);
  }
  expect(admitted).toEqual(['first', 'high', 'also-high', 'low']);
});

test('those who are hurried go first, and share one spare slot', async () => {
  const slots = new Slots(1);
  const admitted: string[] = [];
  for (const name of ['holder', 'plain', 'a', 'b']) void slots.take(name, 0).then(() => admitted.push(name));
  slots.hurry('a');
  slots.hurry('b');
  await settle();
  expect(admitted).toEqual(['holder', 'a']);
  slots.release('a');
  await settle();
  expect(admitted).toEqual(['holder', 'a', 'b']);
});
