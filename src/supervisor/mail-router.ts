import { USER, type Address } from '../core/address.ts';
import { MycoError } from '../core/errors.ts';
import { text, type Content } from '../core/messages.ts';
import type { Mail } from '../mailbox/envelope.ts';
import { putNotice } from '../mailbox/mailboxes.ts';
import type { Rollout } from '../rollout/rollout.ts';
import { ancestorsOf, hasWorker, readsMail, type LiveAgent } from './registry.ts';
import type { Supervisor } from './supervisor.ts';

/** Decides who may mail whom, and who else is told. Each method resolves when all its mail is durable. */
export class MailRouter {
  constructor(
    private readonly supervisor: Supervisor,
    private readonly rollout: Rollout,
  ) {}

  async send(from: LiveAgent, to: LiveAgent, words: string, how: Pick<Mail, 'interrupt' | 'callId'>): Promise<void> {
    const refuse = (reason: string): MycoError => new MycoError('PermissionDenied', `Not delivered: ${reason}.`);
    if (to === from) throw refuse('that address is your own');
    if (!readsMail(to)) throw refuse(`${to.address} is run by myco and not by a model, so no one would read it`);
    if (this.rollout.state.agent(to.address).state === 'cancelled' && to.parent !== from) {
      throw refuse(`${to.address} was cancelled, and only its parent or the user can wake it`);
    }
    this.#refuseIfNeverStarted(to);
    const content = text(words);
    await this.supervisor.deliver({ to: to.address, from: from.address, kind: 'message', content, ...how });
  }

  /** Sends mail from the user. Resolves with the addresses of the agents that will read it. */
  async steer(to: LiveAgent, words: string, interrupt: boolean, attachments: Content = []): Promise<string[]> {
    const readers = readersFor(to);
    if (readers.length === 0) throw noOneToSteer(to.address);
    if (readers.includes(to)) this.#refuseIfNeverStarted(to);
    const mail = (address: string): Mail => ({
      to: address,
      from: USER,
      // Between the turns of a chat, a steer to the root is simply the next prompt.
      kind: to.isChatRoot && !to.assignment ? 'assignment' : 'message',
      content: [...text(words), ...attachments],
      interrupt: interrupt && to.assignment !== undefined,
    });
    const sent = readers.map(({ address }) => this.supervisor.deliver(mail(address)));

    const parent = ancestorsOf(to).find(readsMail);
    const notice = `For your information, the user sent this to ${to.address}, below you:\n\n${words}`;
    if (parent) sent.push(putNotice(this.rollout, parent.address, notice));
    await Promise.all(sent);
    return readers.map(({ address }) => address);
  }

  /** Tells the agent above `to`, which `steer` notified of a message, that the user has taken that message back. */
  async reportWithdrawal(to: LiveAgent, words: string): Promise<void> {
    const parent = ancestorsOf(to).find(readsMail);
    const notice = `For your information, the user took this back before ${to.address} read it:\n\n${words}`;
    if (parent) await putNotice(this.rollout, parent.address, notice);
  }

  /** Throws if the agent's task never started, since mail would start its worker with no task prompt and no folder. */
  #refuseIfNeverStarted({ address, assignment, hasOwnFolder }: LiveAgent): void {
    if (assignment || !hasOwnFolder || this.rollout.state.agent(address).turns.total > 0) return;
    const hint = '`myco tree` shows the agents that have worked, and `myco logs` what they did.';
    const message = `${address} ended without ever having a worker, so no one can answer for it.`;
    throw new MycoError('UsageInvalid', message, { hint });
  }
}

/** The agents that read a steer to `agent`: the agent itself, or for a plan, each worker under it that has yet to finish. */
function readersFor(agent: LiveAgent): LiveAgent[] {
  // A nested plan that has not begun keeps the steer for the prompts of its tasks.
  if (hasWorker(agent) && (!agent.isRunningPlan || agent.children.length === 0)) return [agent];
  return agent.children.filter((child) => child.assignment).flatMap(readersFor);
}

export function noOneToSteer(agent: Address): MycoError {
  const hint = 'Steer a worker that `myco tree` shows.';
  return new MycoError('UsageInvalid', `${agent} has no model, and no worker under it is still to finish.`, { hint });
}
