/* myco's end of a channel: a program on a host, whose streams travel as calls of the host protocol. */
import { Duplex } from 'node:stream';
import { fallBackTo } from '../core/errors.ts';
import { STDIO, type ChannelEnd, type HostApi } from './protocol.ts';

export interface Channel {
  stdio: Duplex;
  /** The command that the program runs to open another stream. */
  relayCommand: [string, ...string[]];
  /** Resolves when the program and all that it started has ended. Rejects if the host is lost. */
  ended: Promise<ChannelEnd>;
  close(): Promise<void>;
}

/** Starts the program. `onStream` gets each stream that it opens by way of `relayCommand`. */
export async function openChannel(
  api: HostApi,
  spec: Parameters<HostApi['openChannel']>[0],
  onStream: (stream: Duplex) => void,
): Promise<Channel> {
  const { owner } = spec;
  const { relayCommand } = await api.openChannel(spec);
  const streams = new Map<number, Duplex>();
  const addStream = (stream: number): Duplex => {
    const duplex = new Duplex({
      // A stream that is turned into a web stream shows its end only once both of its sides have ended.
      allowHalfOpen: false,
      read: () => undefined,
      // A write fails only if the host is lost. `ended` reports that, so the error is dropped here.
      write: (bytes: Buffer, _encoding, done) =>
        void api.writeChannel({ owner, stream, text: bytes.toString() }).then(
          () => done(),
          (error: unknown) => done(fallBackTo(null)(error)),
        ),
    });
    // Stream errors are ignored: myco may still write an answer after the stream has ended.
    streams.set(
      stream,
      duplex.on('error', () => undefined),
    );
    if (stream !== STDIO) onStream(duplex);
    return duplex;
  };

  const stdio = addStream(STDIO);
  const readToEnd = async (): Promise<ChannelEnd> => {
    for (;;) {
      const { chunks, end } = await api.readChannel({ owner });
      for (const { stream, text } of chunks) (streams.get(stream) ?? addStream(stream)).push(text);
      if (end) return end;
    }
  };
  const ended = readToEnd().finally(() => streams.forEach((stream) => stream.push(null)));
  const settled = ended.catch(fallBackTo(undefined));
  const close = async (): Promise<void> => {
    await Promise.all([api.closeChannel({ owner }).catch(fallBackTo(undefined)), settled]);
  };
  return { stdio, relayCommand, ended, close };
}
