import { onAbort } from '../../core/abort.ts';
import { MycoError } from '../../core/errors.ts';
import { linkOver } from '../../core/ndjson.ts';
import { client, serve, type Api } from '../../core/rpc.ts';
import { bootstrap, type Bootstrap } from './bootstrap.ts';
import { keepAlive, leaseContract, SILENCE_SECONDS } from './lease-protocol.ts';
import type { Transport } from './transport.ts';

/** For each step of making a link: logging in, starting Node, and each piece of the upload. */
const CONNECT_SECONDS = 20;

/** What the calls on a link fail with when it ends. They may well be running still. */
export class LinkLoss extends MycoError {
  constructor(reason: string) {
    super('HostUnavailable', reason);
  }
}

/** One connection to a remote host. It is never repaired. */
export interface RemoteLink {
  api: Api<typeof leaseContract>;
  tenancy: string;
  disk: string;
  ended: Promise<LinkLoss>;
}

export interface LinkOptions extends Bootstrap {
  transport: Transport;
  client: string;
  /** The ids of the calls that are still waited for. */
  openCalls: () => number[];
}

/** The link lasts until it dies, or `life` is aborted; and when it dies, it aborts `life`. */
export async function openLink(options: LinkOptions, life: AbortController): Promise<RemoteLink> {
  const end = (reason: string): void => life.abort(new LinkLoss(reason));
  const ended = new Promise<LinkLoss>((resolve) =>
    onAbort(life.signal, () =>
      resolve(life.signal.reason instanceof LinkLoss ? life.signal.reason : new LinkLoss('it was closed')),
    ),
  );
  const patience = setTimeout(end, CONNECT_SECONDS * 1000, `it did not answer for ${CONNECT_SECONDS} s`);

  const connect = async (): Promise<RemoteLink> => {
    const shell = await options.transport(life.signal);
    await bootstrap(shell, options, () => patience.refresh());
    const { stream } = shell;
    const link = linkOver(stream, stream, serve({}, {}), isNoise);
    void link.ended.then(end);
    void ended.then((loss) => {
      link.peer.close(loss);
      stream.destroy();
    });
    const api = client(leaseContract, link.peer.call);
    const { tenancy, disk } = await api.attach({ client: options.client });
    const keep = (): void => link.peer.notify('keep', { ids: options.openCalls() });
    void ended.then(keepAlive(stream, () => end(`it was silent for ${SILENCE_SECONDS} s`), keep));
    return { api, tenancy, disk, ended };
  };
  return Promise.race([connect(), ended.then((loss) => Promise.reject(loss))]).finally(() => clearTimeout(patience));
}

/** What a start-up file has left running may still print. A line that has run into a frame is not noise, and ends the link. */
function isNoise(line: Buffer): boolean {
  return !line.includes('{"type":');
}
