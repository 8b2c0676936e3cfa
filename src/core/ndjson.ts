/* Carries RPC frames over a pair of byte streams, as one line of JSON each. */
import type { Readable, Writable } from 'node:stream';
import { isBug, messageOf, MycoError } from './errors.ts';
import { frameSchema, Peer, type Call, type Frame } from './rpc.ts';

const MAX_FRAME_BYTES = 64 * 1024 * 1024;
const NEWLINE = 0x0a;

/** Splits a stream into lines as bytes, not text, because a chunk can end inside a character. */
export class LineSplitter {
  #pieces: Buffer[] = [];
  /** The size of the line that has begun and not yet ended. */
  pendingBytes = 0;

  constructor(private readonly separator = NEWLINE) {}

  *push(chunk: Buffer): Generator<Buffer> {
    let start = 0;
    for (let end = chunk.indexOf(this.separator); end !== -1; end = chunk.indexOf(this.separator, start)) {
      const rest = chunk.subarray(start, end);
      const line = this.#pieces.length > 0 ? Buffer.concat([...this.#pieces.splice(0), rest]) : rest;
      this.pendingBytes = 0;
      start = end + 1;
      yield line;
    }
    if (start < chunk.length) this.#pieces.push(chunk.subarray(start));
    this.pendingBytes += chunk.length - start;
  }
}

export interface FrameLink {
  peer: Peer;
  /** Resolves with the reason when the link ends. A frame that cannot be read ends it too. */
  ended: Promise<string>;
}

/** Makes an RPC peer on two streams. The caller must close the peer, with an error that suits the kind of link. */
export function createFrameLink(
  input: Readable,
  output: Writable,
  handle: Call,
  isNoise?: (line: Buffer) => boolean,
): FrameLink {
  const send = (frame: Frame): void => {
    // Frames sent in the same turn of the event loop go out in one write.
    if (!output.writableCorked) {
      output.cork();
      setImmediate(() => output.uncork());
    }
    output.write(`${JSON.stringify(frame)}\n`);
  };
  const peer = new Peer(send, handle);
  const lines = new LineSplitter();
  const ended = new Promise<string>((resolve) => {
    input.on('data', (chunk: Buffer) => {
      try {
        for (const line of lines.push(chunk)) {
          if (line.length > 0 && !isNoise?.(line)) peer.receive(frameSchema.parse(JSON.parse(line.toString())));
        }
        if (lines.pendingBytes > MAX_FRAME_BYTES) throw new MycoError('LimitReached', 'it is too large');
      } catch (error) {
        if (isBug(error)) throw error;
        resolve(`a frame could not be read: ${messageOf(error)}`);
        input.destroy();
      }
    });
    input.on('end', () => resolve('the connection closed'));
    input.on('close', () => resolve('the connection closed'));
    input.on('error', (error) => resolve(error.message));
    output.on('error', (error) => resolve(error.message));
  });
  return { peer, ended };
}
