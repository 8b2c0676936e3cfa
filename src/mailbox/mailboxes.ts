import type { Address } from '../core/address.ts';
import type { Content } from '../core/messages.ts';
import type { EntryOf } from '../rollout/records.ts';
import type { Rollout } from '../rollout/rollout.ts';

export type Mail = Omit<EntryOf<'mail'>, 'type'>;

/** Mail lives in the rollout: it is unread from its `mail` record until a `prompt` record names it. */
export class Mailboxes {
  readonly #rollout: Rollout;

  constructor(rollout: Rollout) {
    this.#rollout = rollout;
  }

  /** Resolves once the mail is durable. */
  async send(mail: Mail): Promise<void> {
    await this.#rollout.append({ type: 'mail', ...mail });
  }

  /** Takes all unread mail as one prompt. One record both delivers and removes it, so it is read exactly once. */
  async read(agent: Address): Promise<Content | null> {
    const { unread } = this.#rollout.state.agent(agent);
    if (unread.length === 0) return null;
    const content = unread.flatMap((mail) => mail.content);
    await this.#rollout.append({ type: 'prompt', agent, content, mail: unread.map((mail) => mail.seq) });
    return content;
  }
}
