import { once } from 'node:events';
import { threadId, type MessagePort } from 'node:worker_threads';
import { startAgent } from '../../actors/agent.ts';
import { portContract, type AgentSpec } from '../../actors/agent-port-contract.ts';
import { MycoError } from '../../core/errors.ts';
import { client, serve, type Call, type Peer } from '../../core/rpc.ts';
import type { RunningWorker } from '../worker.ts';
import { peerOver, shardContract, UNANSWERED } from './shard-protocol.ts';

/** The one long piscina task of a thread, which runs as many agents as it is given, until its port closes. */
export default async function shard(port: MessagePort): Promise<void> {
  const actors = new Map<number, RunningWorker>();
  const prefixes = new Map<string, AgentSpec['prefix']>();
  const peer: Peer = peerOver(
    port,
    serve(shardContract, {
      thread: async () => threadId,
      prefix: async (prefix) => void prefixes.set(prefix.id, prefix),
      run({ key, prefix: id, spec }) {
        const prefix = prefixes.get(id);
        if (!prefix) throw new MycoError('Internal', `The shard was never sent the prefix ${id}.`);
        const call: Call = async (method, params, signal) => {
          const request = { key, params, isCancellable: signal !== undefined };
          return UNANSWERED.includes(method) ? peer.notify(method, request) : peer.call(method, request, signal);
        };
        const actor = startAgent({ ...spec, prefix }, client(portContract, call));
        actors.set(key, actor);
        return actor.outcome.finally(() => actors.delete(key));
      },
      peek: async ({ key }) => actors.get(key)?.peek(),
      setStreaming: async ({ key, isStreaming }) => actors.get(key)?.setStreaming(isStreaming),
      compactSoon: async ({ key, focus }) => actors.get(key)?.compactSoon?.(focus),
      event: async ({ key, type }) => actors.get(key)?.send({ type }),
    }),
  );
  await once(port, 'close');
}
