/* Calls a forge's API: reads every page, waits out rate limits, and tries again where that is safe. */
import { setTimeout as sleep } from 'node:timers/promises';
import * as z from 'zod';
import { ConnectionError } from '../core/connection-error.ts';
import { startOf } from '../core/cuts.ts';
import { MycoError, type Warn } from '../core/errors.ts';
import { parseJson } from '../core/json.ts';
import type { Redact } from '../core/secrets.ts';

/** The most items on a page that GitHub allows. Gitea may give fewer, as its owner has configured. */
export const PAGE_SIZE = 100;
const MOST_RETRIES = 4;
const MINUTE_MS = 60_000;
/** The longest wait for a rate limit. GitHub's limits reset every hour. */
const LONGEST_WAIT_MS = 65 * MINUTE_MS;
const LONGEST_REASON = 300;

export interface ApiRequest {
  method: 'GET' | 'POST' | 'PATCH';
  /** Relative to the root of the API, with any query. */
  path: string;
  body?: object;
  /** Whether sending the request twice does no harm. The default is true for every method but POST. */
  isRepeatable?: boolean;
  etag?: string;
}

export interface ApiResponse {
  status: number;
  headers: Headers;
  text: string;
}

export interface ApiTransport {
  site: string;
  /** What to do when the forge refuses the user's token. */
  signInHint: string;
  /** Sends one request. Throws a `ConnectionError` if no answer comes. */
  send: (request: ApiRequest, signal?: AbortSignal) => Promise<ApiResponse>;
}

export interface ApiOptions {
  /** Told of each wait for a rate limit. */
  warn?: Warn;
  wait?: (ms: number, signal?: AbortSignal) => Promise<void>;
}

/** A forge's answer that a request is wrong or not allowed. */
export class ForgeRefusal extends MycoError {
  constructor(
    readonly status: number,
    message: string,
    hint?: string,
  ) {
    super('ForgeRefused', message, { hint });
  }
}

/** An error filter, for `fallBackTo`. */
export function refusedWith(...statuses: number[]): (thrown: unknown) => boolean {
  return (thrown) => thrown instanceof ForgeRefusal && statuses.includes(thrown.status);
}

const problemSchema = z.object({ message: z.string().optional() });
const failureSchema = problemSchema.extend({
  errors: z.array(z.union([z.string(), problemSchema.extend({ type: z.string().optional() })])).nullish(),
});

export class ForgeApi {
  /**
   * The last answer for each path that had an ETag. GitHub does not count an unchanged answer against the rate limit.
   */
  readonly #answers = new Map<string, ApiResponse>();

  constructor(
    private readonly transport: ApiTransport,
    private readonly redact: Redact,
    private readonly options: ApiOptions,
  ) {}

  get<T>(path: string, schema: z.ZodType<T>, signal?: AbortSignal): Promise<T> {
    return this.call({ method: 'GET', path }, schema, signal);
  }

  async call<T>(request: ApiRequest, schema: z.ZodType<T>, signal?: AbortSignal): Promise<T> {
    return this.#parse(request.path, await this.send(request, signal), schema);
  }

  /** The items of every page. `pageSchema` parses one page into its items. */
  async list<T>(path: string, pageSchema: z.ZodType<T[]>, signal?: AbortSignal): Promise<T[]> {
    const items: T[] = [];
    for await (const page of this.#pages(path, pageSchema, signal)) items.push(...page);
    return items;
  }

  /** The first item that is wanted. Later pages are not read. */
  async find<T>(
    path: string,
    pageSchema: z.ZodType<T[]>,
    isWanted: (item: T) => boolean,
    signal?: AbortSignal,
  ): Promise<T | undefined> {
    for await (const page of this.#pages(path, pageSchema, signal)) if (page.some(isWanted)) return page.find(isWanted);
    return undefined;
  }

  async *#pages<T>(path: string, pageSchema: z.ZodType<T[]>, signal?: AbortSignal): AsyncGenerator<T[]> {
    let count = 0;
    for (let next: string | undefined = path; next;) {
      const response = await this.send({ method: 'GET', path: next }, signal);
      const page = this.#parse(path, response, pageSchema);
      yield page;
      count += page.length;
      next = page.length > 0 ? nextPage(next, response.headers, count) : undefined;
    }
  }

  /** Resolves only with an answer that says the request succeeded. */
  async send(request: ApiRequest, signal?: AbortSignal): Promise<ApiResponse> {
    const { wait = (ms: number) => sleep(ms, undefined, { signal }), warn } = this.options;
    const { site } = this.transport;
    const isRepeatable = request.isRepeatable ?? request.method !== 'POST';
    for (let retries = 0; ; retries++) {
      const answer = await this.#sendOnce(request, signal);
      const isLost = answer instanceof ConnectionError;
      const limitMs = isLost ? undefined : rateLimitMs(answer, retries);
      if (!isLost && limitMs === undefined && answer.status < 500) return this.#accept(request, answer);

      const mayHaveHappened = isLost ? answer.advice.mayHaveArrived : limitMs === undefined;
      const isHopeless = isLost ? answer.advice.isLasting : (limitMs ?? 0) > LONGEST_WAIT_MS;
      if (retries === MOST_RETRIES || isHopeless || (mayHaveHappened && !isRepeatable)) {
        const reason = isLost ? this.redact(answer.message) : this.#reasonOf(answer);
        throw new MycoError('ForgeUnavailable', `${site} failed at ${nameOf(request)}: ${reason}`);
      }
      if (limitMs) warn?.(`${site} limits the rate of requests, so myco waits ${Math.ceil(limitMs / 1000)} s.`);
      await wait(limitMs ?? 1000 * 2 ** retries, signal);
    }
  }

  async #sendOnce(request: ApiRequest, signal?: AbortSignal): Promise<ApiResponse | ConnectionError> {
    const known = request.method === 'GET' ? this.#answers.get(request.path) : undefined;
    try {
      const response = await this.transport.send({ ...request, etag: known?.headers.get('etag') ?? undefined }, signal);
      return known && response.status === 304 ? known : response;
    } catch (error) {
      if (error instanceof ConnectionError) return error;
      throw error;
    }
  }

  #accept(request: ApiRequest, response: ApiResponse): ApiResponse {
    const { status, headers } = response;
    if (status >= 300) {
      const message = `${this.transport.site} refused ${nameOf(request)}: ${this.#reasonOf(response)}`;
      throw new ForgeRefusal(status, message, status === 401 ? this.transport.signInHint : undefined);
    }
    // Cache only a page that is not full: a full page may be unchanged although a further page has been added.
    const isWhole = !headers.has('link') && (parseJson(response.text, z.array(z.unknown()))?.length ?? 0) < PAGE_SIZE;
    const isJson = headers.get('content-type')?.includes('json');
    if (request.method === 'GET' && headers.has('etag') && isJson && isWhole) this.#answers.set(request.path, response);
    return response;
  }

  #parse<T>(path: string, { text }: ApiResponse, schema: z.ZodType<T>): T {
    const value = parseJson(text, schema);
    if (value !== undefined) return value;
    const message = `The answer of ${this.transport.site} for ${path} is not what its API describes.`;
    throw new MycoError('ForgeRefused', message, { hint: 'Check `kind` and `api_url` under [forge].' });
  }

  #reasonOf({ status, text }: ApiResponse): string {
    const { message, errors } = parseJson(text, failureSchema) ?? {};
    const details = (errors ?? []).map((error) => (typeof error === 'string' ? error : error.message));
    const reason = this.redact([message, ...details].filter(Boolean).join(': ')).replace(/[\s\p{Cc}]+/gu, ' ');
    return `${startOf(reason, LONGEST_REASON) || 'no reason given'} (HTTP ${status}).`;
  }
}

function nameOf({ method, path }: ApiRequest): string {
  return `${method} ${path.split('?')[0]}`;
}

/**
 * The path of the next page, if any. Only the query of a Link header is used, so that the header cannot
 * send the token elsewhere. Some of Gitea's lists have no such header, and give only a total.
 */
function nextPage(path: string, headers: Headers, count: number): string | undefined {
  const [route, query] = path.split('?');
  const link = /<([^<>]+)>; *rel="next"/.exec(headers.get('link') ?? '')?.[1];
  if (link) return `${route}?${link.split('?')[1]}`;
  if (count >= Number(headers.get('x-total-count'))) return undefined;
  const parameters = new URLSearchParams(query);
  parameters.set('page', String(Number(parameters.get('page') ?? 1) + 1));
  return `${route}?${parameters.toString()}`;
}

/** How long to wait, if the response reports a rate limit. GitHub's GraphQL API reports one with the status 200. */
function rateLimitMs({ status, headers, text }: ApiResponse, retries: number): number | undefined {
  const retryAfter = headers.get('retry-after');
  const isSpent = headers.get('x-ratelimit-remaining') === '0';
  const isLimited =
    status === 429 ||
    (status === 403 && (retryAfter !== null || isSpent || /rate limit/i.test(text))) ||
    (status === 200 && /"type": ?"RATE_LIMIT(ED)?"/.test(text));
  if (!isLimited) return undefined;
  // The forge's own clock is used, since ours may differ.
  const now = Date.parse(headers.get('date') ?? '') || Date.now();
  const untilRetry = retryAfter === null ? NaN : Number(retryAfter) * 1000 || Date.parse(retryAfter) - now;
  const untilReset = isSpent ? Number(headers.get('x-ratelimit-reset') ?? NaN) * 1000 - now : NaN;
  return Math.max([untilRetry, untilReset].find(Number.isFinite) ?? MINUTE_MS * 2 ** retries, 1000);
}
