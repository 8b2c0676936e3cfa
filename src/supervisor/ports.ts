import type { AgentPort } from '../actors/port.ts';
import { ROOT } from '../core/address.ts';
import { MycoError } from '../core/errors.ts';
import { paragraphs } from '../core/text.ts';
import type { Mailboxes } from '../mailbox/mailboxes.ts';
import type { Rollout } from '../rollout/rollout.ts';
import type { MetaRequest } from '../tools/delegation-contract.ts';
import type { Approvals } from './approvals.ts';
import type { ContextUpdater } from '../tool-runtime/context-updates.ts';
import type { HostTools } from '../tool-runtime/host-tools.ts';
import type { MailRouter } from './mail-router.ts';
import { projectCalls, type ExtensionDeps } from '../tool-runtime/extensions.ts';
import { situationOf, statusLines } from './status-text.ts';
import type { Requests } from '../limits/requests.ts';
import { ancestorsOf, descendantsOf, type LiveAgent } from './registry.ts';
import type { Spawner } from './spawner.ts';
import type { Supervisor } from './supervisor.ts';
import type { Waits } from './waits.ts';

const NEVER = new AbortController().signal;

export interface PortDeps extends ExtensionDeps {
  contextUpdater: ContextUpdater;
  rollout: Rollout;
  mailboxes: Mailboxes;
  hostTools: HostTools;
  supervisor: Supervisor;
  spawner: Spawner;
  post: MailRouter;
  waits: Waits;
  approvals: Approvals;
  requests: Requests;
  maxTurns: number;
  meta: (agent: LiveAgent, request: MetaRequest) => Promise<string>;
}

/** The world as one agent may touch it. Who is calling is fixed here, so no agent can speak as another. */
export function createAgentPort(agent: LiveAgent, deps: PortDeps): AgentPort {
  const { rollout, mailboxes, hostTools, supervisor, spawner, post, waits, approvals, requests, contextUpdater } = deps;
  const { address } = agent;
  const { registry } = supervisor;
  /** The agent that a call had already spawned or mailed when it was cut off. */
  const reachedBy = (callId: string): string | undefined => rollout.state.agent(address).calls.get(callId)?.reached;
  return {
    async record(entry) {
      // A reply shares the fdatasync of whatever it leads to: an intent, a request for approval, or an end.
      const mayShare = entry.type === 'reply' && entry.stop !== 'paused' && !deps.hooks.followReplies;
      const recorded = rollout.append(entry, mayShare ? 'written' : 'durable');
      if (entry.type === 'reply' || entry.type === 'summarised') requests.settle(agent);
      return (await recorded) === entry ? null : recorded;
    },
    note: async (entry) => rollout.appendNoWait(entry),
    takeSlot: (_, signal) => supervisor.takeSlot(agent, signal),
    giveUpSlot: async () => supervisor.slots.release(address),
    admitRequest: (request, signal = NEVER) => requests.admit(agent, request, signal),
    tellOfRequest: async (news) => requests.hear(agent, news),
    giveUpRequest: (error, signal = NEVER) => requests.giveUp(agent, error, signal),
    warn: async (message) => rollout.warnOnce(message),
    async readMail({ finishing, heard, touched }) {
      const isOver = finishing && !mailboxes.hasUnread(address, 'assignment', 'message', 'outcome');
      const prompts = isOver ? [] : await mailboxes.take(address, await contextUpdater.brief(agent, heard, touched));
      const hasTurnsLeft = rollout.state.agent(address).turns.sinceAssigned < deps.maxTurns;
      return { prompts, hasTurnsLeft, isAwaitingChildren: agent.assignedBelow > 0 && !agent.isChatRoot };
    },
    awaitNews: (_, signal) => waits.forNews(agent, signal),
    async situation() {
      const { words, heard } = await contextUpdater.brief(agent, {}, []);
      return { words: paragraphs(words, situationOf(agent, rollout.state)), heard };
    },
    meta: (request) => deps.meta(agent, request),
    approve: (request, signal) => approvals.request(address, request, signal),
    ...hostTools.of(agent),
    ...projectCalls(agent, deps),

    async spawn({ callId, ...request }) {
      return reachedBy(callId) ? `Started ${reachedBy(callId)}.` : spawner.spawn(agent, request, callId);
    },
    async orchestrate({ callId, plan }) {
      return reachedBy(callId) ? `Started ${reachedBy(callId)}.` : spawner.plan(agent, plan, callId);
    },
    wait: (request, signal) => waits.forAgents(agent, request, signal),
    async send({ callId, to, message, interrupt }) {
      if (!reachedBy(callId)) await post.send(agent, registry.find(to, address), message, { interrupt, callId });
      return `Delivered to ${reachedBy(callId)}.`;
    },
    async agents() {
      const root = registry.get(ROOT);
      return [`You are ${address}.`, ...statusLines([root, ...descendantsOf(root)], rollout.state, () => false)].join(
        '\n',
      );
    },
    async stop({ agent: name }) {
      const target = registry.find(name, address);
      if (!ancestorsOf(target).includes(agent)) {
        throw new MycoError('PermissionDenied', `${target.address} is not below you, so you cannot stop it.`);
      }
      await supervisor.cancel(target, new MycoError('Cancelled', `Stopped by ${address}.`));
      return `${target.address} has ended: ${rollout.state.agent(target.address).state}.`;
    },
  };
}
