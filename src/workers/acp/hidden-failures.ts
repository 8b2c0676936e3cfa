/* Detects the failures that Codex does not report as errors: it ends the turn as usual, or retries for ever. */
import { RequestError, type SessionUpdate } from '@agentclientprotocol/sdk/unstable';
import * as z from 'zod';

const INTERNAL_ERROR = -32603;
/** After this many "waiting for network" updates in a row, the turn fails, so that myco waits out the outage and tells the user. */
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
    // After a system error, Codex sends the reason as an ordinary message from the model.
    else if (this.error && update.sessionUpdate === 'agent_message_chunk' && update.content.type === 'text')
      this.error = new RequestError(INTERNAL_ERROR, update.content.text.trim());
  }
}
