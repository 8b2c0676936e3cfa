import { setTimeout as sleep } from 'node:timers/promises';
import { childOf, isWithin, ROOT, type Address } from '../../core/address.ts';
import { MycoError } from '../../core/errors.ts';
import { resolveAddress } from '../../mailbox/addresses.ts';
import { notRunning, type Control } from '../../session/control/socket.ts';
import { alreadyEnded, INTERRUPT_MESSAGE } from '../../session/control/handlers.ts';
import { buildViewUpdate, type RecentEvents, type LiveState } from '../../session/control/view-update.ts';
import { treeOf } from '../../session/control/views.ts';
import { requestsToAnswer } from '../../supervisor/approvals.ts';
import { noOneToSteer } from '../../supervisor/mail-router.ts';
import type { Follower } from './follower.ts';

/** Less than a caller waits for its answer. */
const PATIENCE_MS = 20_000;
const LOOK_EVERY_MS = 200;

/** The controls of a session, for one whose agents are on a fleet. */
export function fleetControls(session: string, follower: Follower, news: RecentEvents): Control {
  const { rollout, redact } = follower;
  const { state } = rollout;
  const find = (name: string): Address => resolveAddress(name, state.agents);
  const presenceOf = (address: Address): LiveState => ({
    address,
    model: undefined,
    assignment: !state.agent(address).outcome || undefined,
  });
  const registry = {
    has: (address: Address) => state.agents.has(address),
    get: presenceOf,
    find: (name: string) => presenceOf(find(name)),
  };

  /** The task that an agent is part of. The root is part of none. */
  const reach = (agent: Address): string | undefined => {
    if (!follower.status.isRunning) notRunning(session);
    const task = agent.split('/')[1] || undefined;
    if (task && state.task(childOf(ROOT, task)).ending) throw alreadyEnded(childOf(ROOT, task));
    return task;
  };
  /** An order stands whether or not its effect is seen in time. */
  const shows = async (effect: () => unknown): Promise<boolean> => {
    for (
      const deadline = Date.now() + PATIENCE_MS;
      follower.status.isRunning && !effect();
      await sleep(LOOK_EVERY_MS)
    ) {
      if (Date.now() > deadline) return false;
      await follower.look();
    }
    return true;
  };
  const steer: Control['steer'] = async ({ agent: name, text, interrupt, attachments = [] }) => {
    if (attachments.length > 0) unavailable('An attachment');
    const agent = find(name);
    const task = reach(agent);
    const isReader = (address: Address): boolean =>
      state.agent(address).model !== null && !state.tasks.get(address)?.ending;
    const readers = task
      ? [agent].filter((address) => state.agent(address).model !== null)
      : [...state.tasks.keys()].filter((address) => state.agents.has(address) && isReader(address));
    if (readers.length === 0) throw noOneToSteer(agent);
    await follower.order(task, { type: 'steer', agent, text, interrupt });
    return readers;
  };

  return {
    steer,
    tree: async () => treeOf(session, state, follower.status.isRunning, Date.now()),
    glance: (query) => buildViewUpdate(query, { rollout, registry, news, redact }),
    async interrupt({ agent }) {
      await steer({ agent, text: INTERRUPT_MESSAGE, interrupt: true });
    },
    async pause({ agent: name, paused }) {
      const agent = find(name);
      await follower.order(reach(agent), { type: 'pause', agent, paused });
      // What a task's session records of its own root is not copied.
      if (agent === ROOT) await rollout.append({ type: 'agent.paused', agent, paused });
      return agent;
    },
    async cancel({ agent: name }) {
      const agent = find(name);
      const [task, execution] = [reach(agent), await follower.execution()];
      if (!task) await execution.cancel();
      else if (isWithin(childOf(ROOT, task), agent)) await execution.cancelTask(task);
      else await follower.order(task, { type: 'cancel', agent });
      if (await shows(() => state.agent(agent).outcome)) return agent;
      throw new MycoError('FleetUnavailable', `${agent} is cancelled, but has yet to stop.`, {
        hint: 'It stops once a worker has heard of it. `myco tree` shows when.',
      });
    },
    async answer({ id, allowed, reason }) {
      const requests = requestsToAnswer(state, id);
      for (const { id: full, agent } of requests)
        await follower.order(reach(agent), {
          type: 'answer',
          agent,
          id: full.slice(full.lastIndexOf('.') + 1),
          allowed,
          reason,
        });
      await shows(() => requests.every((request) => state.approvals.get(request.id)?.decision));
      return requests.map((request) => request.id);
    },
    compact: async () => unavailable('Compacting by hand'),
    retitle: async () => unavailable('A new title'),
    retune: async () => unavailable('A change of model'),
    shell: async () => unavailable('A command'),
    orchestrate: async () => unavailable('Another plan'),
  };
}

function unavailable(what: string): never {
  throw new MycoError('UsageInvalid', `${what} is not possible in a run on a fleet.`, {
    hint: 'You can steer, pause and cancel its agents.',
  });
}
