import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { startModelServer, type Reply, type SeenRequest } from '../support/model-server/index.ts';
import { bash, calls, report } from '../support/replies.ts';
import type { Change } from './upstream.ts';

const APPLIED = 'The patch is applied.';
const DOWNLOAD = 'http.get(process.argv[1], (response) => response.pipe(process.stdout))';

/**
 * A model whose workers each apply one patch and report, and give up if they are sent back. A patch may be too large for a
 * command, and the sandbox hides the scratch folder, so a worker gets its patch from a server on loopback.
 */
export async function startWorkers(changes: Change[]) {
  const patches = createServer(({ url }, response) => response.end(changes.find(({ id }) => url === `/${id}`)?.patch));
  await once(patches.listen(0, '127.0.0.1'), 'listening');
  const { port } = patches.address() as AddressInfo;
  const node = `'${process.execPath.replaceAll("'", String.raw`'\''`)}'`;

  /** What each worker that had reported its work was then told, by its task. */
  const sentBack = new Map<string, string>();
  const reported = new Set<string>();
  const respond = ({ agent, turn, news }: SeenRequest): Reply => {
    const change = changes.find(({ id }) => agent === `/${id}`);
    if (!change) throw new Error(`No worker is scripted for ${agent}, which sent: ${news}`);
    if (turn === 0) {
      const download = `${node} -e '${DOWNLOAD}' http://127.0.0.1:${port}/${change.id}`;
      const apply = `${download} | git apply --index --whitespace=nowarn`;
      return calls(bash(`git update-index -q --refresh; ${apply} && echo '${APPLIED}'`));
    }
    if (turn === 1 && news.includes(APPLIED)) {
      reported.add(change.id);
      return calls(report('Applied the patch.'));
    }
    if (!reported.has(change.id)) return calls(report(`The patch did not apply: ${news.slice(0, 500)}`, 'failed'));
    if (!sentBack.has(change.id)) sentBack.set(change.id, news);
    return calls(report('The patch was sent back.', 'failed'));
  };
  const model = await startModelServer({ respond });

  return {
    url: model.url,
    rejections: model.rejections,
    sentBack,
    async close() {
      patches.close().closeAllConnections();
      await model.close();
    },
  };
}
