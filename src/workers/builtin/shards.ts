import { availableParallelism } from 'node:os';
import { MessageChannel } from 'node:worker_threads';
import type { Piscina } from 'piscina';
import { portContract, type AgentPort, type AgentSpec } from '../../actors/agent-port-contract.ts';
import { withController } from '../../core/abort.ts';
import type { Address } from '../../core/address.ts';
import { fallBackTo, messageOf, MycoError } from '../../core/errors.ts';
import { client, serve, type Api, type Call, type Peer } from '../../core/rpc.ts';
import { Supervision } from '../../core/supervision.ts';
import { watchForStall } from '../../core/watchdog.ts';
import type { RunningWorker } from '../worker.ts';
import { peerOver, portCallSchema, shardContract, UNANSWERED } from './shard-protocol.ts';

/** A thread costs as much memory as dozens of agents, so another starts only when each already has this many. */
const AGENTS_BEFORE_ANOTHER_SHARD = 128;
/** piscina needs some limit. Threads beyond the cores start only to separate the agents of a dead shard. */
const MAX_THREADS = 1024;
/** A shard's heap limit. At 2,048 MB or more, V8 would let the heap grow fourfold between collections instead of twofold. */
const HEAP_MB = 2000;
const YOUNG_HEAP_MB = 24;

/** A thread on which one agent can be started. */
export interface ThreadHandle {
  thread: number;
  /** The worker's outcome rejects with a `ShardDeath` if the shard dies. */
  start: (spec: AgentSpec, port: AgentPort) => RunningWorker;
}

export class ShardDeath extends MycoError {
  constructor(
    reason: string,
    /** Whether the shard had other agents, any of which may have been the cause. */
    readonly wasShared: boolean,
  ) {
    super('AgentCrashed', `its thread stopped: ${reason}`);
  }
}

interface Shard {
  peer: Peer;
  api: Api<typeof shardContract>;
  /** Ids of the prefixes that the shard has been sent. */
  prefixes: Set<string>;
  thread: Promise<number>;
  /** The port of each agent on the shard, by a key that is new for each start. */
  ports: Map<number, Call>;
  /** Agents that run on the shard, or are about to. */
  agents: Set<Address>;
  /** Set if the shard is only for one group of suspects: agents whose last shard died. */
  group: symbol | undefined;
  stop: AbortController;
}

/**
 * The threads that child agents live in. Nothing says which agent killed a thread, so its agents are split between two
 * new ones, and again if one of those dies. The culprit ends up alone, and only then is a death counted against it.
 */
export class Shards {
  /** The most ordinary shards. One core is left to the main thread and the host program. */
  readonly #mostShards = Math.max(1, availableParallelism() - 1);
  readonly #shards = new Set<Shard>();
  readonly #suspects = new Map<Address, symbol>();
  /** Runs shards and never restarts them. A dead shard's agents are restarted instead, and each asks for a shard again. */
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
          setStreaming: (isStreaming) => peer.notify('setStreaming', { key, isStreaming }),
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
    const fit = [...this.#shards].filter((shard) => shard.group === group);
    const [lightest] = fit.sort((a, b) => a.agents.size - b.agents.size);
    const mayGrow = !group && fit.length < this.#mostShards;
    if (!lightest || (mayGrow && lightest.agents.size >= AGENTS_BEFORE_ANOTHER_SHARD)) return this.#start(group);
    return lightest;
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
      const ended = (): Promise<never> => Promise.reject(new MycoError('Cancelled', 'This worker has ended.'));
      const answer = ports.get(key)?.(method, params, isCancellable ? signal : undefined) ?? ended();
      return UNANSWERED.includes(method) ? answer.catch(fallBackTo(undefined)) : answer;
    });
    const api = client(shardContract, peer.call);
    const stop = new AbortController();
    const shard: Shard = {
      peer,
      api,
      ports,
      group,
      stop,
      prefixes: new Set(),
      agents: new Set(),
      thread: api.thread(),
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
    void this.#supervision.start({ restart: 'temporary', run }, stop.signal).then((reason) => {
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
    const pool = new Piscina({
      filename: this.program,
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
