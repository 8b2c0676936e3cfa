import type { SeenRequest } from './types.ts';

type Match = (request: SeenRequest) => boolean;

/** The accepted requests, and the tests that are waiting for one. */
export class RequestLog {
  readonly requests: SeenRequest[] = [];
  readonly #waiters = new Set<{ match: Match; resolve: (request: SeenRequest) => void }>();

  record(unnumbered: Omit<SeenRequest, 'index'>): SeenRequest {
    const request = { ...unnumbered, index: this.requests.filter(({ agent }) => agent === unnumbered.agent).length };
    this.requests.push(request);
    for (const waiter of this.#waiters) {
      if (!waiter.match(request)) continue;
      this.#waiters.delete(waiter);
      waiter.resolve(request);
    }
    return request;
  }

  async seen(match: Match): Promise<SeenRequest> {
    return this.requests.find(match) ?? new Promise((resolve) => this.#waiters.add({ match, resolve }));
  }
}
