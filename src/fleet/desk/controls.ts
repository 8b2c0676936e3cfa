import { setTimeout as sleep } from 'node:timers/promises';
import { childOf, isWithin, ROOT, type Address } from '../../core/address.ts';
import { MycoError } from '../../core/errors.ts';
import { resolveAddress } from '../../mailbox/addresses.ts';
import { notRunning, type Control } from '../../session/control.ts';
import { alreadyEnded, SECOND_THOUGHTS } from '../../session/controls.ts';
import { glanceAt, type News, type Presence } from '../../session/glance.ts';
import { treeOf } from '../../session/views.ts';
import { requestsToAnswer } from '../../supervisor/approvals.ts';
import { noOneToSteer } from '../../supervisor/post.ts';
import type { Attachment } from './attachment.ts';

/** Less than a caller waits for its answer. */
const PATIENCE_MS = 20_000;
const LOOK_EVERY_MS = 200;

/** The controls of a session, for one whose agents are on a fleet. */
export function fleetControls(session: string, attachment: Attachment, news: News): Control {
  const { rollout, redact } = attachment;
  const { state } = rollout;
  const find = (name: string): Address => resolveAddress(name, state.agents);
  const presenceOf = (address: Address): Presence => ({
    address,
    model: undefined,
    engagement: !state.agent(address).outcome || undefined,
  });
  const roster = {
    has: (address: Address) => state.agents.has(address),
    get: presenceOf,
    find: (name: string) => presenceOf(find(name)),
  };

  /** The task that an agent is part of. The root is part of none. */
  const reach = (agent: Address): string | undefined => {
    if (!attachment.standing.isRunning) notRunning(session);
    const task = agent.split('/')[1] || undefined;
    if (task && state.task(childOf(ROOT, task)).ending) throw alreadyEnded(childOf(ROOT, task));
    return task;
  };
  /** An order stands whether or not its effect is seen in time. */
  const shows = async (effect: () => unknown): Promise<boolean> => {
    for (
      const deadline = Date.now() + PATIENCE_MS;
      attachment.standing.isRunning && !effect();
      await sleep(LOOK_EVERY_MS)
    ) {
      if (Date.now() > deadline) return false;
      await attachment.look();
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
    await attachment.order(task, { type: 'steer', agent, text, interrupt });
    return readers;
  };

  return {
    steer,
    tree: async () => treeOf(session, state, attachment.standing.isRunning, Date.now()),
    glance: (query) => glanceAt(query, { rollout, roster, news, redact }),
    async interrupt({ agent }) {
      await steer({ agent, text: SECOND_THOUGHTS, interrupt: true });
    },
    async pause({ agent: name, paused }) {
      const agent = find(name);
      await attachment.order(reach(agent), { type: 'pause', agent, paused });
      // What a task's session records of its own root is not copied.
      if (agent === ROOT) await rollout.append({ type: 'agent.paused', agent, paused });
      return agent;
    },
    async cancel({ agent: name }) {
      const agent = find(name);
      const [task, execution] = [reach(agent), await attachment.execution()];
      if (!task) await execution.cancel();
      else if (isWithin(childOf(ROOT, task), agent)) await execution.cancelTask(task);
      else await attachment.order(task, { type: 'cancel', agent });
      if (await shows(() => state.agent(agent).outcome)) return agent;
      throw new MycoError('FleetUnavailable', `${agent} is cancelled, but has yet to stop.`, {
        hint: 'It stops once a worker has heard of it. `myco tree` shows when.',
      });
    },
    async answer({ id, allowed, reason }) {
      const requests = requestsToAnswer(state, id);
      for (const { id: full, agent } of requests)
        await attachment.order(reach(agent), {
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
