import { once } from 'node:events';
import { threadId, type MessagePort } from 'node:worker_threads';
import { runAgent } from '../actors/agent.ts';
import { portContract } from '../actors/port.ts';
import { client, serve, type Peer } from '../core/rpc.ts';
import { peerOver, shardContract } from './shard-protocol.ts';

/** The one long piscina task of a thread. It runs as many agents as it is given, until its port closes. */
export default async function shard(port: MessagePort): Promise<void> {
  const peer: Peer = peerOver(
    port,
    serve(shardContract, {
      thread: async () => threadId,
      run(spec, cancel) {
        const agentPort = client(portContract, (method, params, signal) =>
          peer.call(method, { agent: spec.address, params }, signal),
        );
        return runAgent(spec, agentPort, cancel);
      },
    }),
  );
  await once(port, 'close');
}
