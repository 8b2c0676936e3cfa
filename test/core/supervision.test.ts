import { once } from 'node:events';
import { expect, test } from 'vitest';
import { Supervision, type ChildSpec } from '../../src/core/supervision.ts';

function setUp() {
  const clock = {
    time: 0,
    waits: [] as number[],
    now: () => clock.time,
    sleep: async (ms: number) => void clock.waits.push(ms),
  };
  return { clock, supervision: new Supervision({ intensity: 2, periodMs: 1000, backoffMs: 10 }, clock) };
}

const crashesUntil = (last: number) => async (incarnation: number) => {
  if (incarnation < last) throw new Error(`crash ${incarnation}`);
  return incarnation;
};

const runsUntilStopped = (name: string, log: string[]): ChildSpec<void> => ({
  restart: 'permanent',
  async run(_, signal) {
    await once(signal, 'abort');
    log.push(`${name} asked`);
    await Promise.resolve();
    log.push(`${name} gone`);
  },
});

test('a transient child is restarted after a crash, with backoff, and not after a normal end', async () => {
  const { supervision, clock } = setUp();
  expect(await supervision.start({ restart: 'transient', run: crashesUntil(3) })).toBe(3);
  expect(clock.waits).toEqual([10, 20]);
});

test('a temporary child is never restarted, and a permanent one always is', async () => {
  const { supervision } = setUp();
  await expect(supervision.start({ restart: 'temporary', run: crashesUntil(2) })).rejects.toThrow('crash 1');
  expect(await supervision.start({ restart: 'permanent', run: crashesUntil(1) })).toBe(3);
});

test('one crash too many, among all children, stops the siblings and escalates', async () => {
  const { supervision } = setUp();
  const log: string[] = [];
  void supervision.start(runsUntilStopped('sibling', log));
  await supervision.start({ restart: 'transient', run: crashesUntil(2) });
  expect(log).toEqual([]);
  await expect(supervision.start({ restart: 'transient', run: crashesUntil(9) })).rejects.toThrow('crash 2');
  expect(log).toEqual(['sibling asked', 'sibling gone']);
});

test.each([
  [500, 'rejected'],
  [501, 'fulfilled'],
])('with a crash every %i ms, the window includes its edge', async (gap, status) => {
  const { supervision, clock } = setUp();
  const run = (incarnation: number) => ((clock.time += gap), crashesUntil(9)(incarnation));
  expect(await Promise.allSettled([supervision.start({ restart: 'transient', run })])).toMatchObject([{ status }]);
});

test("a crash that is not the child's fault is not counted", async () => {
  expect(
    await setUp().supervision.start({ restart: 'transient', run: crashesUntil(9), isFreeRestart: () => true }),
  ).toBe(9);
});

test('shutdown goes from the newest child to the oldest, one at a time', async () => {
  const { supervision } = setUp();
  const log: string[] = [];
  for (const name of ['first', 'second']) void supervision.start(runsUntilStopped(name, log));
  await supervision.shutdown();
  expect(log).toEqual(['second asked', 'second gone', 'first asked', 'first gone']);
});
