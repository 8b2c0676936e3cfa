import { onAbort } from '../../core/abort.ts';
import { MycoError } from '../../core/errors.ts';
import { createFrameLink } from '../../core/ndjson.ts';
import { client, serve, type Api } from '../../core/rpc.ts';
import { WakingTimer } from '../../core/waking-timer.ts';
import { bootstrap, type Bootstrap } from './bootstrap.ts';
import { keepAlive, leaseContract, SILENCE_SECONDS } from './lease-protocol.ts';
import type { Transport } from './transport.ts';

/** The time limit for each step of making a link: logging in, starting Node, and each piece of the upload. */
const CONNECT_SECONDS = 20;

/** The error of the calls in flight when a link ends. The calls may still be running on the host. */
export class LinkLoss extends MycoError {
  constructor(reason: string) {
    super('HostUnavailable', reason);
  }
}

/** One connection to a remote host. A broken link is replaced, never repaired. */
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

/** Opens a link. Aborting `controller` closes the link, and the link aborts `controller` when it dies. */
export async function openLink(options: LinkOptions, controller: AbortController): Promise<RemoteLink> {
  const end = (reason: string): void => controller.abort(new LinkLoss(reason));
  const { signal } = controller;
  const ended = new Promise<LinkLoss>((resolve) =>
    onAbort(signal, () => resolve(signal.reason instanceof LinkLoss ? signal.reason : new LinkLoss('it was closed'))),
  );
  const timeout = new WakingTimer(CONNECT_SECONDS * 1000, () => end(`it did not answer for ${CONNECT_SECONDS} s`));

  const connect = async (): Promise<RemoteLink> => {
    const shell = await options.transport(signal);
    await bootstrap(shell, options, () => timeout.refresh());
    const { stream } = shell;
    const link = createFrameLink(stream, stream, serve({}, {}), isNoise);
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
  return Promise.race([connect(), ended.then((loss) => Promise.reject(loss))]).finally(() => timeout.clear());
}

/** Whether a line is output from something that a shell start-up file left running. Output mixed into a frame ends the link instead. */
function isNoise(line: Buffer): boolean {
  return !line.includes('{"type":');
}
