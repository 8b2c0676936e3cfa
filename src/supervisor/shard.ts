import { once } from 'node:events';
import { threadId, type MessagePort } from 'node:worker_threads';
import { startAgent, type Actor } from '../actors/agent.ts';
import { portContract } from '../actors/port.ts';
import { client, serve, type Peer } from '../core/rpc.ts';
import { peerOver, shardContract } from './shard-protocol.ts';

/** The one long piscina task of a thread. It runs as many agents as it is given, until its port closes. */
export default async function shard(port: MessagePort): Promise<void> {
  const actors = new Map<number, Actor>();
  const peer: Peer = peerOver(
    port,
    serve(shardContract, {
      thread: async () => threadId,
      run({ key, spec }) {
        const actor = startAgent(
          spec,
          client(portContract, (method, params, signal) => peer.call(method, { key, params }, signal)),
        );
        actors.set(key, actor);
        return actor.outcome.finally(() => actors.delete(key));
      },
      peek: async ({ key }) => actors.get(key)?.peek(),
      compactSoon: async ({ key, focus }) => actors.get(key)?.compactSoon(focus),
      event: async ({ key, type }) => actors.get(key)?.send({ type }),
    }),
  );
  await once(port, 'close');
}
