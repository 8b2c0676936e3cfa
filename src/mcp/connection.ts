import { Client } from '@modelcontextprotocol/sdk/client/index.js';
import type { RequestOptions } from '@modelcontextprotocol/sdk/shared/protocol.js';
import {
  CallToolResultSchema,
  ErrorCode,
  McpError,
  type CallToolResult,
  type Tool,
} from '@modelcontextprotocol/sdk/types.js';
import manifest from '../../package.json' with { type: 'json' };
import type { McpSettings } from '../config/schema.ts';
import { onAbort, withController } from '../core/abort.ts';
import { endOf } from '../core/cuts.ts';
import { deferred } from '../core/deferred.ts';
import { fallBackTo, isBug, isNotBug, messageOf, toolFailure, type MycoError } from '../core/errors.ts';
import { Supervision } from '../core/supervision.ts';
import { LONGEST_DELAY_MS, WakingTimer } from '../core/waking-timer.ts';
import { transportFor, type ServerEnvironment } from './transport.ts';

const RESTARTS = { intensity: 5, periodMs: 60_000, backoffMs: 100 };
const CONNECT_MS = 30_000;
const PING_MS = 5000;
const STDERR_TAIL_CHARS = 500;
const MOST_PAGES = 100;

/** Sends a request with a limit of `ms` of waking time, in place of the SDK's own timer. */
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
    private readonly settings: McpSettings,
    private readonly environment: ServerEnvironment,
    private readonly warn: (message: string) => void,
  ) {}

  async tools(): Promise<Tool[]> {
    const client = await this.#connectedClient();
    const tools: Tool[] = [];
    let cursor: string | undefined;
    for (let page = 0; client.getServerCapabilities()?.tools && page < MOST_PAGES; page++) {
      const listed = await within(CONNECT_MS, (limit) => client.listTools({ cursor }, limit));
      tools.push(...listed.tools);
      if (!(cursor = listed.nextCursor)) break;
    }
    return tools;
  }

  /** Calls a tool. A call is never sent twice, since a call that was cut off may have taken effect. */
  async call(name: string, input: Record<string, unknown>, signal?: AbortSignal): Promise<CallToolResult> {
    const failure = (what: string): MycoError => toolFailure(`The MCP server "${this.name}" ${what}`);
    const client = await this.#connectedClient().catch((error: unknown) => {
      if (isBug(error)) throw error;
      throw failure(`is down, so nothing was run: ${messageOf(error)}`);
    });
    const timeout = this.settings.timeout_seconds * 1000;
    const request = { method: 'tools/call', params: { name, arguments: input } } as const;
    return within(timeout, (limit) => client.request(request, CallToolResultSchema, limit), signal).catch(
      (error: unknown) => {
        if (isBug(error)) throw error;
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
      const transport = transportFor(this.settings, this.environment, onStderr);
      await within(CONNECT_MS, (limit) => client.connect(transport, limit));
      // HTTP has no close event, so after an error a ping checks whether the server is still there.
      let probe: Promise<unknown> | undefined;
      const onerror = (): void =>
        void (probe ??= within(PING_MS, (limit) => client.ping(limit)).then(() => (probe = undefined), end));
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
