/* Shard threads that outlast their session, so that the next session in this process need not load and compile `shard.js` again. */
import { parentPort, SHARE_ENV, Worker, workerData } from 'node:worker_threads';

const SHARD_THREAD = 'reused shard thread';

/** From now on, every piscina pool in this process runs its shards on those threads. */
export async function reuseShardThreads() {
  const { Piscina } = await import('piscina');
  const idle = [];
  Piscina.prototype.run = (port, { signal }) =>
    new Promise((resolve, reject) => {
      const thread = idle.pop() ?? new Worker(new URL(import.meta.url), { env: SHARE_ENV, workerData: SHARD_THREAD });
      signal.addEventListener('abort', () => reject(signal.reason));
      thread.once('message', () => {
        thread.unref();
        idle.push(thread);
        resolve();
      });
      thread.ref();
      thread.postMessage(port, [port]);
    });
}

if (workerData === SHARD_THREAD) {
  const { default: shard } = await import(new URL('../../dist/shard.js', import.meta.url).href);
  parentPort.on('message', (port) => void shard(port).then(() => parentPort.postMessage('ended')));
}
