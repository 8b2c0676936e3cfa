import { setImmediate as nextTurn } from 'node:timers/promises';
import { expect, test, type TestContext } from 'vitest';
import { Placement } from '../../src/task/placement.ts';
import { startMachines, startSshd } from '../support/host.ts';

/** Two hosts of one slot each, both up. Only `own`, where the task has its work, is behind a link that can fail. */
async function setUp(context: TestContext, leaseSeconds = 120) {
  const sshd = await startSshd(context);
  const { hostPool } = startMachines({
    '.ssh/config': sshd.entry('own'),
    '.myco/config.toml': `[hosts.own]\nslots = 1\nlease_seconds = ${leaseSeconds}\n[hosts.other]\nslots = 1\ncommand = ["env"]`,
  });
  const own = hostPool.get('own');
  await Promise.all([own.connect(), hostPool.get('other').connect()]);
  const placement = new Placement(hostPool, (warning) => expect.fail(warning));
  const stop = new AbortController();
  const claim = () =>
    placement.claim({ hosts: ['other', 'own'], current: 'own', prepare: async () => {}, signal: stop.signal });
  const goDown = async () => {
    sshd.relay.isBlocked = true;
    sshd.relay.cut();
    await expect.poll(() => own.isDown).toBe(true);
  };
  const comeBack = async () => {
    sshd.relay.isBlocked = false;
    await own.connect({ untilLeaseEnds: true });
  };
  return { sshd, own, stop, claim, goDown, comeBack };
}

test('a task keeps to the host that has its work through an outage while it waits for a slot', async (context) => {
  const { own, claim, goDown, comeBack } = await setUp(context);
  const first = await claim();
  const second = claim();
  // Calls are answered in order, so by now the second has found the host up.
  await own.api.survey();
  await goDown();
  await comeBack();
  first.release();
  expect((await second).host.name).toBe('own');
});

test('a task keeps to the host that has its work when the program there is killed under it', async (context) => {
  const { sshd, claim } = await setUp(context);
  sshd.relay.freeze();
  const slot = claim();
  await nextTurn();
  await sshd.die();
  await sshd.listen();
  expect((await slot).host.name).toBe('own');
});

test('a task that is stopped while it waits for the host that has its work gets no other', async (context) => {
  const { stop, claim, goDown } = await setUp(context);
  await goDown();
  const slot = claim();
  stop.abort(new Error('Stopped.'));
  await expect(slot).rejects.toThrow('Stopped.');
});

test('a task leaves the host that has its work once the lease has ended', async (context) => {
  const { claim, goDown } = await setUp(context, 1);
  const first = await claim();
  const second = claim();
  await goDown();
  expect((await second).host.name).toBe('other');
  first.release();
});
