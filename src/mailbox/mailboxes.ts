import { MYCO, ROOT, USER, type Address } from '../core/address.ts';
import { MycoError } from '../core/errors.ts';
import { text, textOf, type Content } from '../core/messages.ts';
import type { EntryOf } from '../rollout/records.ts';
import type { Rollout } from '../rollout/rollout.ts';
import { labelled, type Mail } from './envelope.ts';

/**
 * The most context updates in a row. An agent reads until nothing is new, so an update that always seemed new would never
 * let it stop.
 */
const MOST_UPDATES_IN_A_ROW = 5;

/** Every agent's mailbox, kept in the rollout: mail is unread from its `mail` record until a `prompt` record names it. */
export class Mailboxes {
  readonly #updatesInARow = new Map<Address, number>();

  constructor(
    private readonly rollout: Rollout,
    /** How many messages from agents may lie unread. No other mail is counted, or ever refused. */
    private readonly capacity: number,
  ) {}

  /** Adds mail to a mailbox at once, and resolves when it is durable. Throws if there is no room. */
  put(mail: Mail): Promise<unknown> {
    if (isAgentMessage(mail) && this.unread(mail.to).filter(isAgentMessage).length >= this.capacity) {
      const message = `The mailbox of ${mail.to} is full, with ${this.capacity} unread messages. Yours was not delivered.`;
      throw new MycoError('MailboxFull', message);
    }
    return this.rollout.append({ type: 'mail', ...mail });
  }

  unread(agent: Address): readonly Mail[] {
    return this.rollout.state.agent(agent).unread;
  }

  hasUnread(agent: Address, ...kinds: Mail['kind'][]): boolean {
    return this.unread(agent).some(({ kind }) => kinds.includes(kind));
  }

  hasUnreadSteering(agent: Address): boolean {
    return this.unread(agent).some(({ from, kind }) => from === USER && kind === 'message');
  }

  /** Takes back the user's last unread message, and resolves with its text, or with undefined if all have been read. */
  async withdrawSteer(agent: Address): Promise<string | undefined> {
    const mail = this.rollout.state
      .agent(agent)
      .unread.findLast(({ from, kind }) => from === USER && kind === 'message');
    if (!mail) return undefined;
    await this.rollout.append({ type: 'mail.withdrawn', agent, mail: mail.seq });
    return textOf(mail.content.slice(0, 1));
  }

  /**
   * Takes all unread mail. One record both delivers and removes it, so it is read exactly once.
   * A context update's `words` go first, where siblings can share them in a cache, and its `ownWords` after all that is
   * shared. The mailbox is empty when this resolves, even if more mail came while the record was being written.
   */
  async take(
    agent: Address,
    contextUpdate?: { words: string; ownWords?: string; heard: Record<string, string> },
  ): Promise<EntryOf<'prompt'>[]> {
    const prompts: EntryOf<'prompt'>[] = [];
    const facts = this.rollout.state.agent(agent);
    const noticeOf = (words: string | undefined, shared?: true): Mail[] =>
      words ? [{ to: agent, from: MYCO, kind: 'notice', content: [{ type: 'text', text: words, shared }] }] : [];
    const updates = this.#updatesInARow.get(agent) ?? 0;
    const isNews = Boolean(contextUpdate?.words || contextUpdate?.ownWords);
    let update = isNews && updates < MOST_UPDATES_IN_A_ROW ? contextUpdate : undefined;
    if (update) this.#updatesInARow.set(agent, updates + 1);
    else this.#updatesInARow.delete(agent);
    while (update || facts.unread.length > 0) {
      const batch = facts.unread.toSorted((a, b) => readingRank(a) - readingRank(b));
      const parts = [...noticeOf(update?.words, true), ...batch].flatMap(partsOf);
      const sharedEnd = parts.findLastIndex(({ part }) => part.type === 'text' && part.shared) + 1;
      parts.splice(sharedEnd, 0, ...noticeOf(update?.ownWords).flatMap(partsOf));
      const prompt = {
        type: 'prompt' as const,
        agent,
        content: parts.map(({ part }) => part),
        mail: batch.map(({ seq }) => seq),
        sources: parts.map(({ mail: { from, kind } }) => ({ from, kind })),
        heard: update?.heard,
      };
      prompts.push(await this.rollout.append(prompt));
      update = undefined;
    }
    return prompts;
  }
}

/** Leaves a notice from myco, which wakes no one and is read with the agent's next mail. */
export function putNotice(rollout: Rollout, to: Address, words: string): Promise<unknown> {
  return rollout.append({ type: 'mail', to, from: MYCO, kind: 'notice', content: text(words) });
}

/** Leaves a message from the user for an agent that is about to be started again, and wakes no one. */
export function putSteer(rollout: Rollout, to: Address, words: string): void {
  rollout.appendNoWait({ type: 'mail', to, from: USER, kind: 'message', content: text(words) });
}

function readingRank({ to, from, kind }: Mail): number {
  // For the root, the user's message goes last, after notices such as an interruption, since it is what the root must answer.
  if (to === ROOT && from === USER) return 2;
  // What was sent to an agent before it started makes sense only after its assignment.
  return kind === 'assignment' ? 0 : 1;
}

function partsOf(mail: Mail): { part: Content[number]; mail: Mail }[] {
  return labelled(mail).map((part) => ({ part, mail }));
}

function isAgentMessage({ kind, from }: Mail): boolean {
  return kind === 'message' && from !== USER && from !== MYCO;
}
