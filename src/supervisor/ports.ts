import type { AgentPort } from '../actors/port.ts';
import { ROOT } from '../core/address.ts';
import { MycoError } from '../core/errors.ts';
import type { Host } from '../hosts/protocol.ts';
import type { Mailboxes } from '../mailbox/mailboxes.ts';
import type { Rollout } from '../rollout/rollout.ts';
import type { Admissions } from './admission.ts';
import type { Approvals } from './approvals.ts';
import type { Post } from './post.ts';
import { statusLines } from './reports.ts';
import { ancestorsOf, descendantsOf, type Member } from './roster.ts';
import type { Spawner } from './spawner.ts';
import type { Supervisor } from './supervisor.ts';
import type { Waits } from './waits.ts';

export interface PortParts {
  rollout: Rollout;
  mailboxes: Mailboxes;
  host: Host;
  supervisor: Supervisor;
  spawner: Spawner;
  post: Post;
  waits: Waits;
  approvals: Approvals;
  admissions: Admissions;
  maxTurns: number;
}

/** The world as one agent may touch it. Who is calling is fixed here, so no agent can speak as another. */
export function portOf(member: Member, parts: PortParts): AgentPort {
  const { rollout, mailboxes, host, supervisor, spawner, post, waits, approvals } = parts;
  const { address } = member;
  const { roster } = supervisor;
  const admission = parts.admissions.of(member);
  return {
    record: (entry) => rollout.append(entry),
    takeSlot: (_, signal) => supervisor.takeSlot(member, signal),
    giveUpSlot: async () => supervisor.slots.release(address),
    async admitRequest({ sharedPrefix }, signal) {
      await admission.enter(address, member.priority, sharedPrefix, signal);
      // A request may have queued for minutes, and a pause that came meanwhile holds it too.
      while (rollout.state.agent(address).paused && !signal?.aborted) {
        admission.hear(address, { kind: 'failed' });
        await supervisor.unpaused(member, signal);
        await admission.enter(address, member.priority, sharedPrefix, signal);
      }
    },
    tellOfRequest: async (news) => admission.hear(address, news),
    async readMail({ finishing }) {
      const prompts =
        finishing && !mailboxes.hasUnread(address, 'assignment', 'message', 'outcome')
          ? []
          : await mailboxes.take(address);
      const hasTurnsLeft = rollout.state.agent(address).turns.sinceAssigned < parts.maxTurns;
      return { prompts, hasTurnsLeft, isAwaitingChildren: member.engagedBelow > 0 };
    },
    awaitNews: (_, signal) => waits.forNews(member, signal),
    approve: (request, signal) => approvals.request(address, request, signal),
    shell: host.shell,
    edit: host.edit,

    spawn: (request) => spawner.spawn(member, request),
    orchestrate: ({ plan }) => spawner.plan(member, plan),
    wait: (request, signal) => waits.forAgents(member, request, signal),
    async send({ to, message, interrupt }) {
      const recipient = roster.find(to, address);
      await post.send(member, recipient, message, interrupt);
      return `Delivered to ${recipient.address}.`;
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
