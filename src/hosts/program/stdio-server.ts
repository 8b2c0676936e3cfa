import { randomUUID } from 'node:crypto';
import { MycoError } from '../../core/errors.ts';
import { createFrameLink } from '../../core/ndjson.ts';
import { serve, type Call } from '../../core/rpc.ts';
import { greetingContract, HOST_PROTOCOL_VERSION } from '../protocol.ts';
import { Processes } from './processes.ts';
import { createHostHandler } from './host-handler.ts';

/** Serves the host protocol on stdio. When the client disconnects, ends every process that it started, and exits. */
export async function serveHost(program: string): Promise<never> {
  process.title = 'myco host';
  let processes: Processes | undefined;
  let service: Call | undefined;

  const greet = serve(greetingContract, {
    async hello({ version, tag = randomUUID() }) {
      if (version !== HOST_PROTOCOL_VERSION) {
        const message = `The host speaks protocol ${HOST_PROTOCOL_VERSION}, not ${version}.`;
        throw new MycoError('HostUnavailable', message, { hint: 'Use the same version of myco on both ends.' });
      }
      processes ??= new Processes(tag, (id, running) => peer.notify('group', { id, running }));
      service ??= createHostHandler(processes, program);
      return { version, pid: process.pid };
    },
  });
  const handle: Call = async (method, params, signal) => {
    if (method === 'hello') return greet(method, params);
    if (service) return service(method, params, signal);
    throw new MycoError('HostUnavailable', 'The first call to a host must be `hello`.');
  };

  const { peer, ended } = createFrameLink(process.stdin, process.stdout, handle);
  await Promise.race([ended, stopSignalReceived()]);
  // Stop answering first, so that a gate that is killed because the host is going down is not reported as failed.
  peer.close(new MycoError('HostUnavailable', 'The host is shutting down.'));
  await processes?.endAll();
  process.exit(0);
}

export function stopSignalReceived(): Promise<unknown> {
  return new Promise((resolve) => ['SIGTERM', 'SIGINT', 'SIGHUP'].map((name) => process.on(name, resolve)));
}
