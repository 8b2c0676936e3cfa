/* Carries out the tools with which an agent spawns, mails, waits for and stops other agents. */
import { ROOT } from '../core/address.ts';
import { MycoError } from '../core/errors.ts';
import type { SessionState } from '../rollout/state.ts';
import type { DelegationApi } from '../tools/delegation-contract.ts';
import type { MailRouter } from './mail-router.ts';
import { ancestorsOf, descendantsOf, type LiveAgent } from './registry.ts';
import type { Spawner } from './spawner.ts';
import { statusLines } from './status-text.ts';
import type { Supervisor } from './supervisor.ts';

export function createDelegationApi(
  agent: LiveAgent,
  deps: { state: SessionState; supervisor: Supervisor; spawner: Spawner; mailRouter: MailRouter },
): Omit<DelegationApi, 'meta'> {
  const { state, supervisor, spawner, mailRouter } = deps;
  const { address } = agent;
  const { registry } = supervisor;
  /** The agent that a call has already spawned or mailed. A call that is repeated after a crash does nothing twice. */
  const reachedBy = (callId: string): string | undefined => state.agent(address).calls.get(callId)?.reached;
  return {
    spawn: async ({ callId, ...request }) =>
      reachedBy(callId) ? `Started ${reachedBy(callId)}.` : spawner.spawn(agent, request, callId),
    orchestrate: async ({ callId, plan }) =>
      reachedBy(callId) ? `Started ${reachedBy(callId)}.` : spawner.plan(agent, plan, callId),
    wait: (request, signal) => supervisor.waits.forAgents(agent, request, signal),
    async send({ callId, to, message, interrupt }) {
      if (!reachedBy(callId)) await mailRouter.send(agent, registry.find(to, address), message, { interrupt, callId });
      return `Delivered to ${reachedBy(callId)}.`;
    },
    async agents() {
      const root = registry.get(ROOT);
      return [`You are ${address}.`, ...statusLines([root, ...descendantsOf(root)], state)].join('\n');
    },
    async stop({ agent: name }) {
      const target = registry.find(name, address);
      if (!ancestorsOf(target).includes(agent))
        throw new MycoError('PermissionDenied', `${target.address} is not below you, so you cannot stop it.`);
      await supervisor.cancel(target, new MycoError('Cancelled', `Stopped by ${address}.`));
      return `${target.address} has ended: ${state.agent(target.address).state}.`;
    },
  };
}
