import type { ServerResponse } from 'node:http';
import { setImmediate as nextTurn, setTimeout as sleep } from 'node:timers/promises';
import type { AnnouncedFault, Reply } from './types.ts';

export interface Frame {
  event?: string;
  /** A string goes out as it is, anything else as JSON. */
  data: object | string;
  /** Marks the deltas among which a fault may strike. */
  carries?: 'text' | 'last-call';
}

export interface EventStream {
  frames: Frame[];
  /** Without one, the connection is kept alive by SSE comments. */
  ping?: Frame;
  /** An event that no client knows yet. */
  unknown: Frame;
  /** The frame that announces a failure, after `sent` good ones. */
  failure(fault: AnnouncedFault, sent: number): Frame;
}

const DELTAS_PER_BLOCK = 4;
const PING_INTERVAL_MS = 20;

/** Splits a block's text into several deltas, never inside a character. */
export function deltasOf(text: string): string[] {
  const characters = Array.from(text);
  const size = Math.ceil(characters.length / DELTAS_PER_BLOCK);
  const deltas: string[] = [];
  for (let at = 0; at < characters.length; at += size) deltas.push(characters.slice(at, at + size).join(''));
  return deltas;
}

export async function sendStream(
  response: ServerResponse,
  stream: EventStream,
  reply: Reply,
  encodeBinary?: (frame: Frame) => Buffer,
): Promise<void> {
  const { fault, pingsForMs, quirks = [] } = reply;
  const send = async (frames: Frame[]) => {
    for (const frame of frames) {
      const bytes =
        encodeBinary?.(frame) ??
        Buffer.from(encode(frame) + (quirks.includes('unknown-events') ? unknownAfter(frame, stream) : ''));
      for (const chunk of quirks.includes('split-bytes') ? splitAwkwardly(bytes) : [bytes]) {
        response.write(chunk);
        // Lets each chunk leave on its own instead of in one packet with its neighbours.
        await nextTurn();
      }
    }
  };

  const type = encodeBinary ? 'application/vnd.amazon.eventstream' : 'text/event-stream; charset=utf-8';
  response.writeHead(200, { 'content-type': type, 'cache-control': 'no-cache' });
  response.flushHeaders();
  const cut = fault || pingsForMs ? midpoint(stream.frames) : stream.frames.length;
  await send(stream.frames.slice(0, cut));
  if (response.destroyed) return;
  if (pingsForMs) {
    const timer = pingUntilClosed(response, stream.ping);
    await sleep(pingsForMs);
    clearInterval(timer);
    await send(stream.frames.slice(cut));
  }

  switch (fault) {
    case undefined:
    case 'eof':
      break;
    case 'stall':
      return;
    case 'pings':
      return void pingUntilClosed(response, stream.ping);
    case 'reset':
      response.socket?.resetAndDestroy();
      return;
    case 'malformed':
      // The stream goes on, so a client that skips the bad frame ends up with a hole in its output.
      await send([{ ...stream.frames[cut], data: '{"type":"delta","text":"unterminated' }]);
      await send(stream.frames.slice(cut + 1));
      break;
    default:
      await send([stream.failure(fault, cut)]);
  }
  response.end();
}

function encode({ event, data }: Frame): string {
  return `${event ? `event: ${event}\n` : ''}data: ${typeof data === 'string' ? data : JSON.stringify(data)}\n\n`;
}

/** Only among the deltas: the SDKs insist on which event comes first. */
function unknownAfter(frame: Frame, stream: EventStream): string {
  return frame.carries ? `: a comment\n\n${encode(stream.unknown)}` : '';
}

function midpoint(frames: Frame[]): number {
  const candidates = [
    frames.filter((frame) => frame.carries === 'last-call'),
    frames.filter((frame) => frame.carries === 'text'),
  ].find((deltas) => deltas.length > 0);
  return candidates ? frames.indexOf(candidates[candidates.length >> 1]!) : frames.length >> 1;
}

/** Cuts inside the first field name, inside the first multi-byte character and between the closing newlines. */
function splitAwkwardly(bytes: Buffer): Buffer[] {
  const continuationByte = bytes.findIndex((byte) => byte >> 6 === 0b10);
  const starts = [0, 3, continuationByte === -1 ? bytes.length >> 1 : continuationByte, bytes.length - 1];
  return starts.map((start, index) => bytes.subarray(start, starts[index + 1]));
}

function pingUntilClosed(response: ServerResponse, ping: Frame | undefined): NodeJS.Timeout {
  const timer = setInterval(() => response.write(ping ? encode(ping) : ': keep-alive\n\n'), PING_INTERVAL_MS);
  response.once('close', () => clearInterval(timer));
  return timer;
}
