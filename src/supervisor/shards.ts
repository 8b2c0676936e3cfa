import { availableParallelism } from 'node:os';
import { MessageChannel } from 'node:worker_threads';
import type { Piscina } from 'piscina';
import type { Actor } from '../actors/agent.ts';
import { portContract, type AgentPort, type AgentSpec } from '../actors/port.ts';
import type { Address } from '../core/address.ts';
import { messageOf, MycoError } from '../core/errors.ts';
import { client, serve, type Call, type Peer } from '../core/rpc.ts';
import { peerOver, portCallSchema, shardContract } from './shard-protocol.ts';

/** A thread costs as much memory as dozens of agents, so another starts only when each already has this many. */
const AGENTS_BEFORE_ANOTHER_SHARD = 32;

/** A thread on which one agent can be started. */
export interface Berth {
  thread: number;
  /** The actor's outcome rejects if it crashes, or its shard does. */
  start(spec: AgentSpec, port: AgentPort): Actor;
}

interface Shard {
  peer: Peer;
  thread: Promise<number>;
  /** The port of each agent that lives on it. */
  ports: Map<Address, Call>;
  /** Those agents, and the ones about to start. */
  load: number;
}

/** The threads that child agents live in. */
export class Shards {
  readonly #program: string;
  readonly #limit = availableParallelism();
  readonly #shards = new Set<Shard>();
  #pool: Promise<Piscina> | undefined;

  /** `program` is the URL of the built `shard.ts`. */
  constructor(program: string) {
    this.#program = program;
  }

  async choose(): Promise<Berth> {
    const shard = this.#lightest();
    const { peer, ports } = shard;
    shard.load++;
    return {
      thread: await shard.thread,
      start(spec, port) {
        const { address: agent } = spec;
        ports.set(agent, serve(portContract, port));
        const outcome = client(shardContract, peer.call)
          .run(spec)
          .finally(() => {
            ports.delete(agent);
            shard.load--;
          });
        return { outcome, send: ({ type }) => peer.notify('event', { agent, type }) };
      },
    };
  }

  async close(): Promise<void> {
    await (await this.#pool)?.destroy();
  }

  #lightest(): Shard {
    const [lightest] = [...this.#shards].sort((a, b) => a.load - b.load);
    const mayGrow = this.#shards.size < this.#limit;
    return lightest && !(mayGrow && lightest.load >= AGENTS_BEFORE_ANOTHER_SHARD) ? lightest : this.#start();
  }

  #start(): Shard {
    const { port1: near, port2: far } = new MessageChannel();
    const ports = new Map<Address, Call>();
    const peer = peerOver(near, async (method, call, signal) => {
      const { agent, params } = portCallSchema.parse(call);
      const port = ports.get(agent);
      if (!port) throw new MycoError('Cancelled', `${agent} has ended.`);
      return port(method, params, signal);
    });
    const shard = { peer, ports, load: 0, thread: client(shardContract, peer.call).thread() };
    this.#shards.add(shard);

    this.#pool ??= this.#createPool();
    void this.#pool
      .then((pool) => pool.run(far, { transferList: [far] }))
      .then(() => 'it ended', messageOf)
      .then((reason) => {
        this.#shards.delete(shard);
        near.close();
        peer.close(new MycoError('AgentCrashed', `its thread stopped: ${reason}`));
      });
    return shard;
  }

  async #createPool(): Promise<Piscina> {
    const { Piscina } = await import('piscina');
    // With atomics, a thread blocks between tasks, which would starve the actors that live on it.
    const pool = new Piscina({ filename: this.#program, minThreads: 0, maxThreads: this.#limit, atomics: 'disabled' });
    // A thread's death also rejects its task, which is where it is handled.
    return pool.on('error', () => undefined);
  }
}
