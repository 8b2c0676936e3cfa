import { MYCO, USER, type Address } from '../core/address.ts';
import { MycoError } from '../core/errors.ts';
import { text, type Content } from '../core/messages.ts';
import type { Mail } from '../mailbox/envelope.ts';
import type { Mailboxes } from '../mailbox/mailboxes.ts';
import type { SessionState } from '../rollout/state.ts';
import { ancestorsOf, readsMail, type LiveAgent } from './registry.ts';
import type { Supervisor } from './supervisor.ts';

/** Who may write to whom, and who else hears of it. Each resolves once all the mail is durable. */
export class MailRouter {
  constructor(
    private readonly supervisor: Supervisor,
    private readonly mailboxes: Mailboxes,
    private readonly state: SessionState,
  ) {}

  async send(from: LiveAgent, to: LiveAgent, words: string, how: Pick<Mail, 'interrupt' | 'callId'>): Promise<void> {
    const refuse = (reason: string): MycoError => new MycoError('PermissionDenied', `Not delivered: ${reason}.`);
    if (to === from) throw refuse('that address is your own');
    if (!readsMail(to)) throw refuse(`${to.address} is run by myco and not by a model, so no one would read it`);
    if (this.state.agent(to.address).state === 'cancelled' && to.parent !== from) {
      throw refuse(`${to.address} was cancelled, and only its parent or the user can wake it`);
    }
    this.#refuseIfNeverStarted(to);
    await this.supervisor.deliver({
      to: to.address,
      from: from.address,
      kind: 'message',
      content: text(words),
      ...how,
    });
  }

  /** Mail from the user. Resolves with the agents that will read it. */
  async steer(to: LiveAgent, words: string, interrupt: boolean, attachments: Content = []): Promise<string[]> {
    const readers = readersFor(to);
    if (readers.length === 0) throw noOneToSteer(to.address);
    if (readers.includes(to)) this.#refuseIfNeverStarted(to);
    const mail = (address: string): Mail => ({
      to: address,
      from: USER,
      // To the root of a chat, between its turns, it is simply the next prompt.
      kind: to.isChatRoot && !to.assignment ? 'assignment' : 'message',
      content: [...text(words), ...attachments],
      interrupt: interrupt && to.assignment !== undefined,
    });
    const sent = readers.map(({ address }) => this.supervisor.deliver(mail(address)));

    const parent = ancestorsOf(to).find(readsMail);
    if (parent) {
      const content = text(`For your information, the user sent this to ${to.address}, below you:\n\n${words}`);
      sent.push(this.mailboxes.put({ to: parent.address, from: MYCO, kind: 'notice', content }));
    }
    await Promise.all(sent);
    return readers.map(({ address }) => address);
  }

  /** Waking it would start a task that was skipped, with no brief and no folder. */
  #refuseIfNeverStarted({ address, assignment, hasOwnPlace }: LiveAgent): void {
    if (assignment || !hasOwnPlace || this.state.agent(address).turns.total > 0) return;
    const hint = '`myco tree` shows the agents that have worked, and `myco logs` what they did.';
    throw new MycoError('UsageInvalid', `${address} ended without ever having a worker, so no one can answer for it.`, {
      hint,
    });
  }
}

/** What is said to a plan is said to each of its workers that has yet to finish. */
function readersFor(agent: LiveAgent): LiveAgent[] {
  // A plan that has not begun keeps it for the briefs of its tasks.
  if (agent.model && (!agent.isRunningPlan || agent.children.length === 0)) return [agent];
  return agent.children.filter((child) => child.assignment).flatMap(readersFor);
}

export function noOneToSteer(agent: Address): MycoError {
  const hint = 'Steer a worker that `myco tree` shows.';
  return new MycoError('UsageInvalid', `${agent} has no model, and no worker under it is still to finish.`, { hint });
}
