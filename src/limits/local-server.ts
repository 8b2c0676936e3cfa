import { askServer } from '../models/local/ask-server.ts';
import { slotsOf, type ServerReport } from '../models/local/servers.ts';
import { adoptReport } from '../models/local/window.ts';
import type { Model } from '../models/model.ts';
import type { RateLimiter } from './rate-limiter.ts';

/**
 * Asks one provider's local server for its window and slots, just before each request. Asking any earlier would load
 * models that may never be used, and would miss a server that is started, or restarted, during the session.
 */
export class LocalServer {
  #isFirst = true;
  /** The local models whose server myco does not recognise, and so cannot ask for its context window or how many requests it runs at once. */
  readonly #unknown = new Set<string>();

  constructor(private readonly rateLimiter: RateLimiter) {}

  /** Waits in the rate limiter's `queue`, and then resolves with the server's report, if the model is local. */
  async enter(model: Model, queue: () => Promise<void>, signal: AbortSignal): Promise<ServerReport | undefined> {
    const { name, local } = model;
    // Send one request at a time until the server has said how many it can work on at once.
    if (local && this.#isFirst) {
      this.#isFirst = false;
      this.rateLimiter.setServerSlots(1);
    }
    await queue();
    if (!local || signal.aborted || this.#unknown.has(name)) return undefined;

    const answer = await askServer(model, signal);
    if (typeof answer === 'object') {
      adoptReport(model, answer);
      this.rateLimiter.setServerSlots(slotsOf(answer, local.assumedSlots));
    } else if (answer === 'unknown' && !local.report) {
      this.#unknown.add(name);
      this.rateLimiter.setServerSlots(Infinity);
    }
    return local.report;
  }
}
