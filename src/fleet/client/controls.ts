import { setTimeout as sleep } from 'node:timers/promises';
import { childOf, isWithin, ROOT, type Address } from '../../core/address.ts';
import { MycoError } from '../../core/errors.ts';
import { resolveAddress } from '../../mailbox/addresses.ts';
import { notRunning, type Control } from '../../session/control/socket.ts';
import { spendingOf } from '../../session/control/spending.ts';
import { alreadyEnded, INTERRUPT_MESSAGE } from '../../session/control/handlers.ts';
import { buildViewUpdate, type RecentEvents, type LiveState } from '../../session/control/view-update.ts';
import { treeOf } from '../../session/control/views.ts';
import { requestsToAnswer } from '../../supervisor/approvals.ts';
import { noOneToSteer } from '../../supervisor/mail-router.ts';
import { recordPause } from '../../supervisor/agent-records.ts';
import type { Follower } from './follower.ts';

/** How long to wait for a command to take effect. Shorter than the caller's own timeout. */
const EFFECT_TIMEOUT_MS = 20_000;
const POLL_MS = 200;

/** The control handlers (steer, pause, cancel and so on) for a session whose agents run on a fleet. */
export function fleetControls(session: string, follower: Follower, recentEvents: RecentEvents): Control {
  const { rollout, redact } = follower;
  const { state } = rollout;
  const find = (name: string): Address => resolveAddress(name, state.agents);
  const liveStateOf = (address: Address): LiveState => ({
    address,
    model: undefined,
    assignment: !state.agent(address).outcome || undefined,
  });
  const registry = {
    has: (address: Address) => state.agents.has(address),
    get: liveStateOf,
    find: (name: string) => liveStateOf(find(name)),
  };

  /** The id of the task that an agent belongs to, or undefined for the root. Throws if that task or the run has ended. */
  const runningTaskOf = (agent: Address): string | undefined => {
    if (!follower.status.isRunning) notRunning(session);
    const task = agent.split('/')[1] || undefined;
    if (task && state.task(childOf(ROOT, task)).ending) throw alreadyEnded(childOf(ROOT, task));
    return task;
  };
  /** Polls until `effect` is truthy or the run stops. Resolves with false on a timeout, which does not undo the command. */
  const waitFor = async (effect: () => unknown): Promise<boolean> => {
    const deadline = Date.now() + EFFECT_TIMEOUT_MS;
    while (follower.status.isRunning && !effect()) {
      if (Date.now() > deadline) return false;
      await follower.poll();
      await sleep(POLL_MS);
    }
    return true;
  };
  const steer: Control['steer'] = async ({ agent: name, text, interrupt, attachments = [] }) => {
    if (attachments.length > 0) unavailable('An attachment');
    const agent = find(name);
    const task = runningTaskOf(agent);
    const isReader = (address: Address): boolean =>
      state.agent(address).model !== null && !state.tasks.get(address)?.ending;
    const readers = task
      ? [agent].filter((address) => state.agent(address).model !== null)
      : [...state.tasks.keys()].filter((address) => state.agents.has(address) && isReader(address));
    if (readers.length === 0) throw noOneToSteer(agent);
    await follower.sendCommand(task, { type: 'steer', agent, text, interrupt });
    return readers;
  };

  return {
    steer,
    tree: async () => treeOf(session, state, follower.status.isRunning, Date.now()),
    glance: (query) => buildViewUpdate(query, { rollout, registry, recentEvents, redact }),
    async interrupt({ agent }) {
      await steer({ agent, text: INTERRUPT_MESSAGE, interrupt: true });
    },
    async pause({ agent: name, paused }) {
      const agent = find(name);
      await follower.sendCommand(runningTaskOf(agent), { type: 'pause', agent, paused });
      // Records about the root of a task's session are not copied here, so the root's pause is recorded directly.
      if (agent === ROOT) await recordPause(rollout, agent, paused);
      return agent;
    },
    async cancel({ agent: name }) {
      const agent = find(name);
      const [task, workflow] = [runningTaskOf(agent), await follower.workflow()];
      if (!task) await workflow.cancel();
      else if (isWithin(childOf(ROOT, task), agent)) await workflow.cancelTask(task);
      else await follower.sendCommand(task, { type: 'cancel', agent });
      if (await waitFor(() => state.agent(agent).outcome)) return agent;
      throw new MycoError('FleetUnavailable', `${agent} is cancelled, but has yet to stop.`, {
        hint: 'It stops once a worker has heard of it. `myco tree` shows when.',
      });
    },
    async answer({ id, allowed, reason }) {
      const requests = requestsToAnswer(state, id);
      for (const { id: full, agent } of requests) {
        // In the local rollout an approval's id is `TASK.ID`. The task's session on the fleet worker knows only the `ID` part.
        const ownId = full.slice(full.lastIndexOf('.') + 1);
        await follower.sendCommand(runningTaskOf(agent), { type: 'answer', agent, id: ownId, allowed, reason });
      }
      await waitFor(() => requests.every((request) => state.approvals.get(request.id)?.decision));
      return requests.map((request) => request.id);
    },
    spending: async () => spendingOf(state.agents.values()),
    // MCP prompts are not listed, since a fleet run's MCP servers run on the fleet workers.
    prompts: async () => [],
    completePrompt: async () => [],
    mcpStates: async () => [],
    retry: (request) => follower.retry(request),
    compact: async () => unavailable('Compacting by hand'),
    changes: async () => unavailable('A diff'),
    retitle: async () => unavailable('A new title'),
    chargeDraft: async () => unavailable('A draft'),
    retune: async () => unavailable('A change of model'),
    withdraw: async () => unavailable('Taking back a message'),
    review: async () => unavailable('A review by hand'),
    contextUse: async () => unavailable('A look at the context'),
    shell: async () => unavailable('A command'),
    orchestrate: async () => unavailable('Another plan'),
  };
}

function unavailable(what: string): never {
  throw new MycoError('UsageInvalid', `${what} is not possible in a run on a fleet.`, {
    hint: 'You can steer, pause, cancel and retry its agents.',
  });
}
