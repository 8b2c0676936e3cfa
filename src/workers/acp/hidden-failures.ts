/* Finds the failures that Codex does not answer a prompt with: it ends the turn as usual, or tries again for ever. */
import { RequestError, type SessionUpdate } from '@agentclientprotocol/sdk/unstable';
import * as z from 'zod';

const INTERNAL_ERROR = -32603;
/** After this many waits in a row, the outage is myco's to wait out and to tell the user of. */
const MOST_WAITS = 3;

const brokenSchema = z.object({ codex: z.object({ threadStatus: z.object({ type: z.literal('systemError') }) }) });
const waitSchema = z.object({
  codex: z.object({ error: z.looseObject({ message: z.string().includes('waiting for network') }) }),
});

/** Watches one turn. */
export class HiddenFailures {
  /** Why the turn has failed, however it ends. */
  error: RequestError | undefined;
  #giveUp: (error: RequestError) => void = () => undefined;
  /** Rejects if the turn is not going to end. */
  readonly stuck = new Promise<never>((_, reject) => (this.#giveUp = reject));
  #waits = 0;

  add(update: SessionUpdate): void {
    const wait = waitSchema.safeParse(update._meta).data?.codex.error;
    this.#waits = wait ? this.#waits + 1 : 0;
    if (this.#waits === MOST_WAITS)
      this.#giveUp(new RequestError(INTERNAL_ERROR, 'It is unable to connect to its provider.'));
    if (brokenSchema.safeParse(update._meta).success)
      this.error ??= new RequestError(INTERNAL_ERROR, 'Its turn failed.');
    // The reason follows, as if the model had said it.
    else if (this.error && update.sessionUpdate === 'agent_message_chunk' && update.content.type === 'text')
      this.error = new RequestError(INTERNAL_ERROR, update.content.text.trim());
  }
}
