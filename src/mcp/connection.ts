import { Client } from '@modelcontextprotocol/sdk/client/index.js';
import type { RequestOptions } from '@modelcontextprotocol/sdk/shared/protocol.js';
import { ErrorCode, McpError, ResultSchema, type Request } from '@modelcontextprotocol/sdk/types.js';
import manifest from '../../package.json' with { type: 'json' };
import type { McpSettings } from '../config/schema.ts';
import { onAbort, withController } from '../core/abort.ts';
import { endOf } from '../core/cuts.ts';
import { deferred } from '../core/deferred.ts';
import { fallBackTo, isBug, isNotBug, messageOf, toolFailure, type MycoError } from '../core/errors.ts';
import { Supervision } from '../core/supervision.ts';
import { LONGEST_DELAY_MS, WakingTimer } from '../core/waking-timer.ts';
import { NotAuthorized } from './oauth/authorized-fetch.ts';
import type { ServerEnvironment } from './server-environment.ts';
import { transportFor } from './transport.ts';

const RESTARTS = { intensity: 5, periodMs: 60_000, backoffMs: 100 };
const CONNECT_MS = 30_000;
const PING_MS = 5000;
const STDERR_TAIL_CHARS = 500;
const MOST_PAGES = 100;

/** Sends a request with a timeout of `ms` that, unlike the SDK's own, does not count the time that the computer sleeps. */
function within<T>(ms: number, send: (limit: RequestOptions) => Promise<T>, signal?: AbortSignal): Promise<T> {
  return withController(signal, (own) => {
    const timer = new WakingTimer(ms, () => own.abort(new McpError(ErrorCode.RequestTimeout, 'Request timed out')));
    return send({ signal: own.signal, timeout: LONGEST_DELAY_MS }).finally(() => timer.clear());
  });
}

/** The connection to one MCP server. A broken connection is discarded, and a new one is made. */
export class McpConnection {
  readonly #stop = new AbortController();
  /** The loop that connects and reconnects. Unset once it has given up, so that the next call starts another. */
  #supervised: Promise<unknown> | undefined;
  /** Resolves with the client once it is connected. */
  #client = deferred<Client>();
  #stderr = '';

  constructor(
    readonly name: string,
    readonly settings: McpSettings,
    private readonly environment: ServerEnvironment,
    private readonly warn: (message: string) => void,
  ) {}

  /** What the server says about how to use it. */
  async instructions(): Promise<string> {
    return (await this.#connectedClient()).getInstructions() ?? '';
  }

  /** The server's tools or prompts, unchecked. The SDK's own methods would fail the whole list for one bad entry. */
  async list(kind: 'tools' | 'prompts'): Promise<unknown[]> {
    const client = await this.#connectedClient();
    const pages: unknown[][] = [];
    const cursors: string[] = [];
    while (client.getServerCapabilities()?.[kind] && pages.length < MOST_PAGES) {
      const request = { method: `${kind}/list`, params: { cursor: cursors.at(-1) } };
      const { [kind]: page, nextCursor } = await within(CONNECT_MS, (limit) =>
        client.request(request, ResultSchema, limit),
      );
      pages.push(Array.isArray(page) ? page : []);
      if (typeof nextCursor !== 'string' || !nextCursor || cursors.includes(nextCursor)) break;
      cursors.push(nextCursor);
    }
    return pages.flat();
  }

  /** Sends a request, and gives its result unchecked. It is never sent twice, since one that was cut off may have taken effect. */
  async request(
    request: Request,
    signal?: AbortSignal,
    timeoutMs = this.settings.timeout_seconds * 1000,
  ): Promise<Record<string, unknown>> {
    const failure = (what: string): MycoError => toolFailure(`The MCP server "${this.name}" ${what}`);
    const client = await this.#connectedClient().catch((error: unknown) => {
      if (isBug(error)) throw error;
      throw failure(`is down, so nothing was run: ${messageOf(error)}`);
    });
    return within(timeoutMs, (limit) => client.request(request, ResultSchema, limit), signal).catch(
      (error: unknown) => {
        if (isBug(error)) throw error;
        if (error instanceof NotAuthorized) {
          this.warn(`The MCP server "${this.name}" has refused a call: ${error.message}`);
          throw failure(`ran nothing, and only the user can mend that: ${error.message}`);
        }
        const unknown: number[] = [ErrorCode.ConnectionClosed, ErrorCode.RequestTimeout];
        if (error instanceof McpError && !unknown.includes(error.code)) throw failure(`refused: ${error.message}`);
        throw failure(
          `did not answer: ${messageOf(error)}. The call may have run in part: check before you repeat it.`,
        );
      },
    );
  }

  async close(): Promise<void> {
    this.#stop.abort();
    await this.#supervised;
  }

  #connectedClient(): Promise<Client> {
    const { promise } = this.#client;
    const onRestart = (incarnation: number, cause: unknown): void => {
      if (cause === undefined)
        this.warn(`The MCP server "${this.name}" went away, so it is being connected again (${incarnation}).`);
    };
    this.#supervised ??= new Supervision(RESTARTS)
      .start({ restart: 'permanent', run: (_, signal) => this.#connectOnce(signal), onRestart }, this.#stop.signal)
      // oxlint-disable-next-line myco/no-blind-catch -- `#connectOnce` has passed each failure to the waiting calls.
      .catch(() => undefined)
      .finally(() => {
        this.#supervised = undefined;
        this.#failWaitingCalls(new Error('it keeps failing'));
      });
    return promise;
  }

  async #connectOnce(signal: AbortSignal): Promise<void> {
    const client = new Client({ name: 'myco', version: manifest.version });
    const end = (): void => void client.close().catch(fallBackTo(undefined, isNotBug));
    const closed = new Promise<void>((resolve) => Object.assign(client, { onclose: resolve }));
    const unhook = onAbort(signal, end);
    this.#stderr = '';
    try {
      const onStderr = (words: string): void => void (this.#stderr = endOf(this.#stderr + words, STDERR_TAIL_CHARS));
      const transport = transportFor(this.name, this.settings, this.environment, onStderr);
      await within(CONNECT_MS, (limit) => client.connect(transport, limit));
      // HTTP has no close event, so after an error a ping checks whether the server is still there.
      let probe: Promise<unknown> | undefined;
      const onerror = (error: Error): void => {
        if (error instanceof NotAuthorized) return;
        probe ??= within(PING_MS, (limit) => client.ping(limit)).then(() => (probe = undefined), end);
      };
      if (this.settings.url) Object.assign(client, { onerror });
      this.#client.resolve(client);
      await closed;
      this.#client = deferred<Client>();
    } catch (error) {
      end();
      const words = [messageOf(error), this.#stderr.trim()].filter(Boolean).join('. It said: ');
      this.#failWaitingCalls(new Error(words, { cause: error }));
      throw error;
    } finally {
      unhook();
    }
  }

  /** Fails the calls that are waiting for a client. Later calls wait for the next connection. */
  #failWaitingCalls(error: Error): void {
    this.#client.reject(error);
    this.#client = deferred<Client>();
  }
}
