import type { Address } from '../../core/address.ts';
import { redactor } from '../../core/secrets.ts';
import type { Supervisor } from '../../supervisor/supervisor.ts';
import type { DraftDelta } from '../../supervisor/run-and-restart.ts';
import type { Events, TextSource } from './events.ts';

/**
 * The replies of a session's agents as they stream, with keys redacted. A key may be split between two deltas, so text that could be
 * the start of a key is held back until the next delta, or the end of the reply.
 */
export function redactedText(supervisor: Supervisor, events: Events, secrets: string[]): TextSource {
  const redact = redactor(secrets);
  const split = (streamed: string): [safe: string, held: string] => {
    const text = redact(streamed);
    let at = Math.max(0, text.length - Math.max(0, ...secrets.map(({ length }) => length)));
    while (at < text.length && !secrets.some((secret) => secret.startsWith(text.slice(at)))) at++;
    return [text.slice(0, at), text.slice(at)];
  };
  return (listener) => {
    const held = new Map<Address, DraftDelta>();
    const send = (delta: DraftDelta | undefined): void => {
      if (delta?.text || delta?.reasoning) listener(delta);
    };
    const stopDeltas = supervisor.workers.watchDrafts((delta) => {
      const last = held.get(delta.agent);
      const before = last?.id === delta.id ? last : { text: '', reasoning: '' };
      const [text, reasoning] = [split(before.text + delta.text), split(before.reasoning + delta.reasoning)];
      held.set(delta.agent, { ...delta, text: text[1], reasoning: reasoning[1] });
      send({ ...delta, text: text[0], reasoning: reasoning[0] });
    });
    const stopEvents = events.subscribe({
      onEvent(event) {
        if (event.type !== 'reply' && event.type !== 'summarised') return;
        send(held.get(event.agent));
        held.delete(event.agent);
      },
    });
    return () => [stopDeltas, stopEvents].forEach((stop) => stop());
  };
}
