import { Client } from '@modelcontextprotocol/sdk/client/index.js';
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
import { fallBackTo, isBug, isNotBug, messageOf, MycoError } from '../core/errors.ts';
import { Supervision } from '../core/supervision.ts';
import { transportFor, type ServerEnvironment } from './transport.ts';

const RESTARTS = { intensity: 5, periodMs: 60_000, backoffMs: 100 };
const CONNECT_MS = 30_000;
const PING_MS = 5000;
const LAST_WORDS = 500;
const MOST_PAGES = 100;

/** The one connection to a server. When it breaks it is thrown away, and another is made. */
export class McpConnection {
  readonly #stop = new AbortController();
  /** Unset once the supervisor has given up. The next call then starts another. */
  #supervised: Promise<unknown> | undefined;
  /** The present incarnation's, or between two of them, the next one's. */
  #client = expected();
  #stderr = '';

  constructor(
    readonly name: string,
    private readonly settings: McpSettings,
    private readonly ground: ServerEnvironment,
    private readonly warn: (message: string) => void,
  ) {}

  async tools(): Promise<Tool[]> {
    const client = await this.#reach();
    const tools: Tool[] = [];
    let cursor: string | undefined;
    for (let page = 0; client.getServerCapabilities()?.tools && page < MOST_PAGES; page++) {
      const listed = await client.listTools({ cursor }, { timeout: CONNECT_MS });
      tools.push(...listed.tools);
      if (!(cursor = listed.nextCursor)) break;
    }
    return tools;
  }

  /** It is never sent twice: of a call that was cut off, no one knows whether it took effect. */
  async call(name: string, input: Record<string, unknown>, signal?: AbortSignal): Promise<CallToolResult> {
    const failure = (what: string): MycoError =>
      new MycoError('ToolExecutionFailed', `The MCP server "${this.name}" ${what}`);
    const client = await this.#reach().catch((error: unknown) => {
      if (isBug(error)) throw error;
      throw failure(`is down, so nothing was run: ${messageOf(error)}`);
    });
    const timeout = this.settings.timeout_seconds * 1000;
    const request = { method: 'tools/call', params: { name, arguments: input } } as const;
    return withController(signal, (own) =>
      client.request(request, CallToolResultSchema, { timeout, signal: own.signal }),
    ).catch((error: unknown) => {
      if (isBug(error)) throw error;
      const unknown: number[] = [ErrorCode.ConnectionClosed, ErrorCode.RequestTimeout];
      if (error instanceof McpError && !unknown.includes(error.code)) throw failure(`refused: ${error.message}`);
      throw failure(`did not answer: ${messageOf(error)}. The call may have run in part: check before you repeat it.`);
    });
  }

  async close(): Promise<void> {
    this.#stop.abort();
    await this.#supervised;
  }

  #reach(): Promise<Client> {
    const { promise } = this.#client;
    const onRestart = (incarnation: number, cause: unknown): void => {
      if (cause === undefined)
        this.warn(`The MCP server "${this.name}" went away, so it is being connected again (${incarnation}).`);
    };
    this.#supervised ??= new Supervision(RESTARTS)
      .start({ restart: 'permanent', run: (_, signal) => this.#live(signal), onRestart }, this.#stop.signal)
      // oxlint-disable-next-line myco/no-blind-catch -- `#live` has passed each failure to those who wait for a client.
      .catch(() => undefined)
      .finally(() => {
        this.#supervised = undefined;
        this.#pass(new Error('it keeps failing'));
      });
    return promise;
  }

  async #live(signal: AbortSignal): Promise<void> {
    const client = new Client({ name: 'myco', version: manifest.version });
    const end = (): void => void client.close().catch(fallBackTo(undefined, isNotBug));
    const closed = new Promise<void>((resolve) => Object.assign(client, { onclose: resolve }));
    const unhook = onAbort(signal, end);
    this.#stderr = '';
    try {
      const onStderr = (words: string): void => void (this.#stderr = (this.#stderr + words).slice(-LAST_WORDS));
      await client.connect(transportFor(this.settings, this.ground, onStderr), { timeout: CONNECT_MS });
      // Over HTTP nothing closes: a server that has gone shows only as errors.
      let probe: Promise<unknown> | undefined;
      const onerror = (): void =>
        void (probe ??= client.ping({ timeout: PING_MS }).then(() => (probe = undefined), end));
      if (this.settings.url) Object.assign(client, { onerror });
      this.#client.resolve(client);
      await closed;
      this.#client = expected();
    } catch (error) {
      end();
      const words = [messageOf(error), this.#stderr.trim()].filter(Boolean).join('. It said: ');
      this.#pass(new Error(words, { cause: error }));
      throw error;
    } finally {
      unhook();
    }
  }

  /** Fails those who wait for a client, and has the rest wait for the next. */
  #pass(error: Error): void {
    this.#client.reject(error);
    this.#client = expected();
  }
}

interface Expected {
  promise: Promise<Client>;
  resolve: (client: Client) => void;
  reject: (error: Error) => void;
}

function expected(): Expected {
  const settlers: Omit<Expected, 'promise'> = { resolve: () => undefined, reject: () => undefined };
  const promise = new Promise<Client>((resolve, reject) => Object.assign(settlers, { resolve, reject }));
  // oxlint-disable-next-line myco/no-blind-catch -- whoever awaits it gets the error, but there may be no one.
  promise.catch(() => undefined);
  return { promise, ...settlers };
}
