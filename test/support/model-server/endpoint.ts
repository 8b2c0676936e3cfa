import type { IncomingHttpHeaders } from 'node:http';
import type { Answer } from './answer.ts';
import type { EventStream } from './event-stream.ts';
import type { CacheBlock } from './prompt-cache.ts';
import type { Rejection } from './rejection.ts';
import type { Transcript } from './transcript.ts';
import type { Protocol } from './types.ts';

/** Everything that the server needs to know about one protocol. */
export interface Endpoint {
  protocol: Protocol;
  /** Throws a `Rejection` for a request that the real service would refuse. */
  accept(body: Record<string, unknown>, headers: IncomingHttpHeaders): Accepted;
  errorBody(rejection: Rejection, model?: unknown): unknown;
}

export interface Accepted {
  model: string;
  transcript: Transcript;
  window: number;
  /** How this service words a prompt that is too long. */
  overflow(tokens: number, window: number): Rejection;
  cacheBlocks(): CacheBlock[];
  stream(answer: Answer): EventStream;
}
