import type { IncomingHttpHeaders } from 'node:http';

export type Protocol = 'messages' | 'responses' | 'chat';

export interface ModelServerOptions {
  /** Called for accepted requests only. It may hang for ever; a throw becomes a 400 and a rejection. */
  respond: (request: SeenRequest) => Reply | Promise<Reply>;
  /** If set, anything but `Authorization: Bearer <apiKey>` gets a 401. */
  apiKey?: string;
  /** Also takes the parts of the protocols that only Claude Code and Codex use. */
  servesAgents?: boolean;
  /** Overrides the window of every model. */
  contextWindow?: number;
  /** Larger bodies get a 413. The default is 32 MB. */
  maxBodyBytes?: number;
  /** Counts input as the protocol's prompt cache would. Otherwise none of it is cached. */
  caches?: boolean;
  /** Fields that are refused wherever they occur, as by a gateway that is older than they are. */
  unknownFields?: string[];
  /** Refuses reasoning summaries, as OpenAI does to an organization that is not verified. */
  isUnverified?: boolean;
  isTextOnly?: boolean;
  /** The base64 of an image that is refused. */
  refusedImage?: string;
  /** A request that has this text is refused under a policy. */
  flaggedText?: string;
  /** A higher output limit gets a 402, as on OpenRouter. */
  affordableTokens?: number;
}

export interface ModelServer {
  /** `http://127.0.0.1:PORT`, without `/v1`. */
  url: string;
  /** The accepted requests, in order. */
  requests: SeenRequest[];
  /** Why each rejected request was rejected. */
  rejections: string[];
  /** Resolves with the first matching request, past or future. */
  seen(match: (request: SeenRequest) => boolean): Promise<SeenRequest>;
  /** Also destroys open connections. */
  close(): Promise<void>;
}

export interface SeenRequest {
  protocol: Protocol;
  model: string;
  /** The path and the query. */
  url: string;
  headers: IncomingHttpHeaders;
  body: Record<string, unknown>;
  bytes: number;
  /** `X-Myco-Agent`, decoded. */
  agent: string;
  /** `X-Myco-Purpose`. */
  purpose: string;
  system: string;
  tools: string[];
  /** How many accepted requests this agent sent before this one. */
  index: number;
  /** How many replies the conversation holds. Unlike `index`, it is the same when a request is sent again. */
  turn: number;
  /** All user text and tool results, in order, joined by newlines, apart from `surroundings`. */
  text: string;
  /** The part of `text` that follows the last assistant message. */
  news: string;
  /** What follows the last assistant message about the date, the system and so on, which differs from run to run. */
  surroundings: string;
  /** The tool results that follow the last assistant message. Only Messages can express `isError`. */
  results: { id: string; text: string; isError: boolean }[];
  /** The number of images anywhere in the conversation. */
  images: number;
  /** Resolves when the response ends or the client goes away. */
  closed: Promise<void>;
}

export interface Reply {
  /** Signed thinking, a reasoning item or `reasoning_content`. An empty string gives a signature only. */
  thinking?: string;
  /** Messages only. */
  redactedThinking?: boolean;
  text?: string;
  calls?: { name: string; input: unknown; id?: string; namespace?: string; rawArguments?: string }[];
  /** `length` cuts the last call's JSON halfway. `pause`, `window` and `schema` exist on Messages only. */
  stop?: 'length' | 'refusal' | 'pause' | 'window' | 'schema';
  /** Derived from sizes by default. `null` leaves it out, except on Messages, which always reports it. */
  usage?: Usage | null;
  /** Answers with this instead of a stream. The body defaults to the protocol's error; a string is sent as HTML. */
  http?: { status: number; headers?: Record<string, string>; body?: unknown };
  /** Strikes halfway through the last call's JSON, or else halfway through the text. */
  fault?: Fault;
  /** For this long, at the same point, the server sends only pings. Then the reply goes on. */
  pingsForMs?: number;
  /** Spoils the signature or the ciphertext of the thinking, as a change of key or of route does. */
  hasStaleSignature?: boolean;
  quirks?: Quirk[];
}

export interface Usage {
  /** Uncached tokens only, whichever way the protocol reports them. */
  input: number;
  output: number;
  cacheRead?: number;
  cacheWrite?: number;
}

/** A failure that the service announces inside a stream that began with a 200. */
export type AnnouncedFault = 'error-event' | 'flat-error' | 'failed' | 'overflow';

export type Fault = 'reset' | 'stall' | 'pings' | 'eof' | 'malformed' | AnnouncedFault;

/** Odd streams that a client must still read. All but the first four are habits of Chat Completions servers. */
export type Quirk =
  | 'split-bytes'
  | 'unknown-events'
  | 'late-ciphertext'
  | 'signed-reasoning'
  | 'no-ids'
  | 'no-index'
  | 'index-zero'
  | 'index-from-one'
  | 'object-arguments'
  | 'stop-despite-calls'
  | 'reasoning-field'
  | 'reasoning-details';
