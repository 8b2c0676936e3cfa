import module from 'node:module';
import { availableParallelism } from 'node:os';
import { MessageChannel } from 'node:worker_threads';
import type { Piscina } from 'piscina';
import type { Actor } from '../../actors/agent.ts';
import { portContract, type AgentPort, type AgentSpec } from '../../actors/port.ts';
import { withController } from '../../core/abort.ts';
import type { Address } from '../../core/address.ts';
import { fallBackTo, messageOf, MycoError } from '../../core/errors.ts';
import { client, serve, type Api, type Call, type Peer } from '../../core/rpc.ts';
import { Supervision } from '../../core/supervision.ts';
import { watchForStall } from '../../core/watchdog.ts';
import { peerOver, portCallSchema, shardContract, UNANSWERED } from './shard-protocol.ts';

/** A thread costs as much memory as dozens of agents, so another starts only when each already has this many. */
const AGENTS_BEFORE_ANOTHER_SHARD = 128;
/** Only suspects get threads beyond the cores, and their number halves with each. piscina needs some limit, though. */
const MAX_THREADS = 1024;
/** From 2,048, V8 lets a heap grow fourfold between collections, and not twofold. */
const HEAP_MB = 2000;
const YOUNG_HEAP_MB = 24;

/** A thread on which one agent can be started. */
export interface ThreadHandle {
  thread: number;
  /** The actor's outcome rejects if it crashes, or with a `ShardDeath` if its shard does. */
  start(spec: AgentSpec, port: AgentPort): Actor;
}

export class ShardDeath extends MycoError {
  constructor(
    reason: string,
    /** Whether there were other agents on it, any of which may have been the cause. */
    readonly wasShared: boolean,
  ) {
    super('AgentCrashed', `its thread stopped: ${reason}`);
  }
}

interface Shard {
  peer: Peer;
  api: Api<typeof shardContract>;
  /** The ids of those that it has been sent. */
  prefixes: Set<string>;
  thread: Promise<number>;
  /** The port of each actor that lives on it, by a key that no other incarnation has. */
  ports: Map<number, Call>;
  /** Their agents, and the ones about to start. */
  agents: Set<Address>;
  /** Set if it is only for one group of suspects. */
  group: symbol | undefined;
  stop: AbortController;
}

/**
 * The threads that child agents live in. Nothing says which agent killed a thread, so its agents are split between two
 * new ones, and again if one of those dies. The culprit ends up alone, and only then is a death counted against it.
 */
export class Shards {
  /** One core is left to the main thread and the host. */
  readonly #most = Math.max(1, availableParallelism() - 1);
  readonly #shards = new Set<Shard>();
  readonly #suspects = new Map<Address, symbol>();
  /** A shard is not restarted for its own sake. Its agents are, and each asks for a new one. */
  readonly #supervision = new Supervision({ intensity: 0, periodMs: 0, backoffMs: 0 });
  #pool: Promise<Piscina> | undefined;
  #lastKey = 0;

  constructor(
    /** The URL of the built `shard.ts`. */
    private readonly program: string,
    /** How long a thread may go without answering before it is taken to be blocked. */
    private readonly stallSeconds: number,
  ) {}

  async choose(agent: Address): Promise<ThreadHandle> {
    const shard = this.#shardFor(this.#suspects.get(agent));
    const { peer, api, ports, prefixes, agents } = shard;
    this.#suspects.delete(agent);
    agents.add(agent);
    return {
      thread: await shard.thread,
      start: ({ prefix, ...spec }, port) => {
        const key = ++this.#lastKey;
        ports.set(key, serve(portContract, port));
        if (!prefixes.has(prefix.id)) peer.notify('prefix', prefix);
        prefixes.add(prefix.id);
        const outcome = api.run({ key, prefix: prefix.id, spec }).finally(() => {
          ports.delete(key);
          agents.delete(agent);
          if (shard.group && agents.size === 0) this.#retire(shard);
        });
        return {
          outcome,
          send: ({ type }) => peer.notify('event', { key, type }),
          peek: () => api.peek({ key }),
          compactSoon: (focus) => peer.notify('compactSoon', { key, focus }),
        };
      },
    };
  }

  async close(): Promise<void> {
    await this.#supervision.shutdown();
    await (await this.#pool)?.destroy();
  }

  #shardFor(group: symbol | undefined): Shard {
    const fit = [...this.#shards]
      .filter((shard) => shard.group === group)
      .sort((a, b) => a.agents.size - b.agents.size);
    const [lightest] = fit;
    const mayGrow = !group && fit.length < this.#most;
    return lightest && !(mayGrow && lightest.agents.size >= AGENTS_BEFORE_ANOTHER_SHARD)
      ? lightest
      : this.#start(group);
  }

  #retire(shard: Shard): void {
    this.#shards.delete(shard);
    shard.stop.abort();
  }

  #start(group: symbol | undefined): Shard {
    const { port1: near, port2: far } = new MessageChannel();
    const ports = new Map<number, Call>();
    const peer = peerOver(near, async (method, call, signal) => {
      const { key, params, isCancellable } = portCallSchema.parse(call);
      const ended = (): Promise<never> => Promise.reject(new MycoError('Cancelled', 'This incarnation has ended.'));
      const answer = ports.get(key)?.(method, params, isCancellable ? signal : undefined) ?? ended();
      return UNANSWERED.includes(method) ? answer.catch(fallBackTo(undefined)) : answer;
    });
    const api = client(shardContract, peer.call);
    const shard: Shard = {
      peer,
      api,
      ports,
      prefixes: new Set(),
      group,
      agents: new Set(),
      thread: api.thread(),
      stop: new AbortController(),
    };
    this.#shards.add(shard);

    const run = (_incarnation: number, signal: AbortSignal): Promise<string> =>
      withController(signal, async (thread) => {
        const blocked = (): void => thread.abort(new Error(`it was blocked for ${this.stallSeconds} s`));
        const unwatch = watchForStall(() => api.thread(), this.stallSeconds, blocked);
        try {
          const pool = await (this.#pool ??= this.#createPool());
          await pool.run(far, { transferList: [far], signal: thread.signal });
          return 'it ended';
        } catch (error) {
          return messageOf(thread.signal.reason ?? error);
        } finally {
          unwatch();
        }
      });
    void this.#supervision.start({ restart: 'temporary', run }, shard.stop.signal).then((reason) => {
      this.#shards.delete(shard);
      const halves = [Symbol('first half'), Symbol('second half')] as const;
      [...shard.agents].forEach((agent, index) => this.#suspects.set(agent, halves[index % 2 === 0 ? 0 : 1]));
      near.close();
      peer.close(new ShardDeath(reason, shard.agents.size > 1));
    });
    return shard;
  }

  async #createPool(): Promise<Piscina> {
    const { Piscina } = await import('piscina');
    // From Node 22. A thread does not inherit the compile cache of its process.
    const compiled = (module as { getCompileCacheDir?: () => string | undefined }).getCompileCacheDir?.();
    const pool = new Piscina({
      filename: this.program,
      env: { ...process.env, ...(compiled && { NODE_COMPILE_CACHE: compiled }) },
      minThreads: 0,
      maxThreads: MAX_THREADS,
      // With atomics, a thread blocks between tasks, which would starve the actors that live on it.
      atomics: 'disabled',
      resourceLimits: { maxOldGenerationSizeMb: HEAP_MB, maxYoungGenerationSizeMb: YOUNG_HEAP_MB },
    });
    // A thread's death also rejects its task, which is where it is handled.
    return pool.on('error', () => undefined);
  }
}
