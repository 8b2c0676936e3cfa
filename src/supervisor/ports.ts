import type { AgentPort } from '../actors/port.ts';
import { ROOT } from '../core/address.ts';
import { MycoError } from '../core/errors.ts';
import { paragraphs } from '../core/prose.ts';
import type { Mailboxes } from '../mailbox/mailboxes.ts';
import type { Rollout } from '../rollout/rollout.ts';
import type { MetaRequest } from '../tools/team-contract.ts';
import type { Approvals } from './approvals.ts';
import type { Briefer } from './briefer.ts';
import type { AllHands } from './hands.ts';
import type { Post } from './post.ts';
import { projectCalls, type ProjectParts } from './project-calls.ts';
import { situationOf, statusLines } from './reports.ts';
import type { Requests } from './requests.ts';
import { ancestorsOf, descendantsOf, type Member } from './roster.ts';
import type { Spawner } from './spawner.ts';
import type { Supervisor } from './supervisor.ts';
import type { Waits } from './waits.ts';

const NEVER = new AbortController().signal;

export interface PortParts extends ProjectParts {
  briefer: Briefer;
  rollout: Rollout;
  mailboxes: Mailboxes;
  hands: AllHands;
  supervisor: Supervisor;
  spawner: Spawner;
  post: Post;
  waits: Waits;
  approvals: Approvals;
  requests: Requests;
  maxTurns: number;
  meta: (member: Member, request: MetaRequest) => Promise<string>;
}

/** The world as one agent may touch it. Who is calling is fixed here, so no agent can speak as another. */
export function portOf(member: Member, parts: PortParts): AgentPort {
  const { rollout, mailboxes, hands, supervisor, spawner, post, waits, approvals, requests, briefer } = parts;
  const { address } = member;
  const { roster } = supervisor;
  /** The agent that a call had already spawned or mailed when it was cut off. */
  const reachedBy = (callId: string): string | undefined => rollout.state.agent(address).calls.get(callId)?.reached;
  return {
    async record(entry) {
      // A reply shares the fdatasync of whatever it leads to: an intent, a request for approval, or an end.
      const mayShare = entry.type === 'reply' && entry.stop !== 'paused' && !parts.hooks.followReplies;
      const recorded = rollout.append(entry, mayShare ? 'written' : 'durable');
      if (entry.type === 'reply' || entry.type === 'summarised') requests.settle(member);
      return (await recorded) === entry ? null : recorded;
    },
    note: async (entry) => rollout.note(entry),
    takeSlot: (_, signal) => supervisor.takeSlot(member, signal),
    giveUpSlot: async () => supervisor.slots.release(address),
    admitRequest: (request, signal = NEVER) => requests.admit(member, request, signal),
    tellOfRequest: async (news) => requests.hear(member, news),
    giveUpRequest: (error, signal = NEVER) => requests.giveUp(member, error, signal),
    warn: async (message) => rollout.warnOnce(message),
    async readMail({ finishing, heard, touched }) {
      const isOver = finishing && !mailboxes.hasUnread(address, 'assignment', 'message', 'outcome');
      const prompts = isOver ? [] : await mailboxes.take(address, await briefer.brief(member, heard, touched));
      const hasTurnsLeft = rollout.state.agent(address).turns.sinceAssigned < parts.maxTurns;
      return { prompts, hasTurnsLeft, isAwaitingChildren: member.engagedBelow > 0 && !member.lingers };
    },
    awaitNews: (_, signal) => waits.forNews(member, signal),
    async situation() {
      const { words, heard } = await briefer.brief(member, {}, []);
      return { words: paragraphs(words, situationOf(member, rollout.state)), heard };
    },
    meta: (request) => parts.meta(member, request),
    approve: (request, signal) => approvals.request(address, request, signal),
    ...hands.of(member),
    ...projectCalls(member, parts),

    async spawn({ callId, ...request }) {
      return reachedBy(callId) ? `Started ${reachedBy(callId)}.` : spawner.spawn(member, request, callId);
    },
    async orchestrate({ callId, plan }) {
      return reachedBy(callId) ? `Started ${reachedBy(callId)}.` : spawner.plan(member, plan, callId);
    },
    wait: (request, signal) => waits.forAgents(member, request, signal),
    async send({ callId, to, message, interrupt }) {
      if (!reachedBy(callId)) await post.send(member, roster.find(to, address), message, { interrupt, callId });
      return `Delivered to ${reachedBy(callId)}.`;
    },
    async agents() {
      const root = roster.get(ROOT);
      return [`You are ${address}.`, ...statusLines([root, ...descendantsOf(root)], rollout.state, () => false)].join(
        '\n',
      );
    },
    async stop({ agent }) {
      const target = roster.find(agent, address);
      if (!ancestorsOf(target).includes(member)) {
        throw new MycoError('PermissionDenied', `${target.address} is not below you, so you cannot stop it.`);
      }
      await supervisor.cancel(target, new MycoError('Cancelled', `Stopped by ${address}.`));
      return `${target.address} has ended: ${rollout.state.agent(target.address).state}.`;
    },
  };
}
