/* Serves the calls for channels: programs that myco talks to while they run. */
import { EventEmitter, once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { createServer } from 'node:net';
import { join } from 'node:path';
import type { Writable } from 'node:stream';
import { StringDecoder } from 'node:string_decoder';
import { waitAtMost } from '../../core/abort.ts';
import { endOf } from '../../core/cuts.ts';
import { expectedMessage, MycoError } from '../../core/errors.ts';
import { runtimeFolder } from '../../core/runtime-folder.ts';
import { STDIO, type ChannelEnd, type Chunk, type HostApi } from '../protocol.ts';
import { findProgram } from '../../core/find-program.ts';
import { refusalsIn } from '../sandbox/denials.ts';
import { envOnHost, withGrants } from '../sandbox/grants.ts';
import type { Processes } from './processes.ts';

/** How long a program has to save its state and exit, once its input has ended. */
const EXIT_MS = 2000;
const LONGEST_STDERR = 2000;
/** A program that gets this far ahead of its reader is ended. */
const MOST_UNREAD_CHARACTERS = 16 * 1024 * 1024;
/** Joins its own input and output to the socket that its argument names. */
const RELAY_SCRIPT =
  "process.stdin.pipe(require('net').connect(process.argv[1]).on('close', process.exit)).pipe(process.stdout)";

type ChannelCalls = Pick<HostApi, 'openChannel' | 'readChannel' | 'writeChannel' | 'closeChannel'>;
type ChannelSpec = Parameters<HostApi['openChannel']>[0];

export function channelCalls(processes: Processes): ChannelCalls {
  const channels = new Map<string, RunningChannel>();
  const find = (owner: string): RunningChannel => {
    const channel = channels.get(owner);
    if (channel) return channel;
    throw new MycoError('HostUnavailable', 'The host has been restarted.');
  };
  return {
    async openChannel(spec) {
      await channels.get(spec.owner)?.close();
      const [name, ...args] = spec.argv;
      const program = findProgram(name, spec.env?.PATH);
      if (!program) throw new MycoError('ConfigInvalid', `${name} is not installed, or not on PATH.`);
      const channel = new RunningChannel(processes, { ...spec, argv: [program, ...args] });
      channels.set(spec.owner, channel);
      return { relayCommand: [process.execPath, '-e', RELAY_SCRIPT, channel.socketPath] };
    },
    async readChannel({ owner }, signal) {
      const channel = find(owner);
      const read = await channel.read(signal);
      if (read.end && channels.get(owner) === channel) channels.delete(owner);
      return read;
    },
    writeChannel: async ({ owner, stream, text }) => channels.get(owner)?.write(stream, text),
    closeChannel: async ({ owner }) => channels.get(owner)?.close(),
  };
}

class RunningChannel {
  readonly #folder = mkdtempSync(join(runtimeFolder(), 'channel-'));
  readonly socketPath = join(this.#folder, 'relay.sock');
  readonly #events = new EventEmitter();
  readonly #stop = new AbortController();
  readonly #inputs = new Map<number, Writable>();
  readonly #ended: Promise<void>;
  /** Resolves once the program's stdin can be written, or the program has ended without starting. */
  readonly #started = once(this.#events, 'started');
  #unread: Chunk[] = [];
  #unreadCharacters = 0;
  #lastStream = STDIO;
  #refusals: string[] = [];
  #stderr = '';
  #end: ChannelEnd | undefined;

  constructor(processes: Processes, spec: ChannelSpec) {
    const server = createServer((socket) => {
      const stream = ++this.#lastStream;
      this.#inputs.set(stream, socket);
      socket.setEncoding('utf8').on('data', (text: string) => this.#add({ stream, text }));
      socket.on('error', () => undefined).on('close', () => this.#add({ stream, text: null }));
    }).listen(this.socketPath);

    this.#ended = this.#run(processes, spec).then((end) => {
      server.close();
      rmSync(this.#folder, { recursive: true, force: true });
      this.#end = end;
      for (const event of ['started', 'readable']) this.#events.emit(event);
    });
  }

  async read(signal?: AbortSignal): ReturnType<HostApi['readChannel']> {
    if (this.#unread.length + this.#refusals.length === 0 && !this.#end)
      await waitAtMost(undefined, once(this.#events, 'readable'), signal);
    this.#unreadCharacters = 0;
    return { chunks: this.#unread.splice(0), refusals: this.#refusals.splice(0), end: this.#end };
  }

  async write(stream: number, text: string): Promise<void> {
    await this.#started;
    this.#inputs.get(stream)?.write(text);
  }

  async close(): Promise<void> {
    await this.#started;
    this.#inputs.get(STDIO)?.end();
    await waitAtMost(EXIT_MS, this.#ended);
    this.#stop.abort();
    await this.#ended;
  }

  /** Runs the program. No `owner` is passed to `Processes`, so whatever the program leaves running ends with it. */
  async #run(processes: Processes, spec: ChannelSpec): Promise<ChannelEnd> {
    const { argv, cwd, confinement } = spec;
    const [stdout, stderr] = [new StringDecoder(), new StringDecoder()];
    try {
      const { exitCode } = await processes.run(
        {
          argv,
          cwd,
          env: envOnHost(spec),
          confinement: confinement && withGrants(confinement, spec, this.#folder),
          onStart: ({ stdin }) => {
            this.#inputs.set(STDIO, stdin);
            this.#events.emit('started');
          },
          onStdout: (bytes) => this.#add({ stream: STDIO, text: stdout.write(bytes) }),
          onStderr: (bytes) => this.#addStderr(stderr.write(bytes)),
        },
        this.#stop.signal,
      );
      return { exitCode, stderr: this.#stderr };
    } catch (error) {
      return { exitCode: 126, stderr: expectedMessage(error) };
    }
  }

  #addStderr(text: string): void {
    this.#stderr = endOf(this.#stderr + text, LONGEST_STDERR);
    if (this.#refusals.push(...refusalsIn(text)) > 0) this.#events.emit('readable');
  }

  #add(chunk: Chunk): void {
    if (chunk.text === null) this.#inputs.delete(chunk.stream);
    this.#unreadCharacters += chunk.text?.length ?? 0;
    if (this.#unreadCharacters > MOST_UNREAD_CHARACTERS) return this.#stop.abort();
    this.#unread.push(chunk);
    this.#events.emit('readable');
  }
}
