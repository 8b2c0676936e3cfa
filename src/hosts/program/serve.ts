import { randomUUID } from 'node:crypto';
import { errnoOf, messageOf, MycoError } from '../../core/errors.ts';
import { linkOver } from '../../core/ndjson.ts';
import { serve, type Call } from '../../core/rpc.ts';
import { HOST_PROTOCOL_VERSION, hostContract } from '../protocol.ts';
import { exec, shell } from './commands.ts';
import { edit } from './editor.ts';
import { changedAt, copy, fingerprint, isInUse, readFile, remove, writeFile } from './files.ts';
import { Processes } from './processes.ts';

/** Serves the host protocol on stdio until the other end goes away, then ends all that it started and exits. */
export async function serveHost(): Promise<never> {
  process.title = 'myco host';
  let processes: Processes | undefined;
  const greeted = (): Processes => {
    if (processes) return processes;
    throw new MycoError('HostUnavailable', 'The first call to a host must be `hello`.');
  };

  const api = serve(hostContract, {
    async hello({ version, tag = randomUUID() }) {
      if (version !== HOST_PROTOCOL_VERSION) {
        const message = `The host speaks protocol ${HOST_PROTOCOL_VERSION}, not ${version}.`;
        throw new MycoError('HostUnavailable', message, { hint: 'Use the same version of myco on both ends.' });
      }
      processes ??= new Processes(tag, (id, running) => peer.notify('group', { id, running }));
      return { version, pid: process.pid };
    },
    shell: (params, signal) => shell(greeted(), params, signal),
    exec: (params, signal) => exec(greeted(), params, signal),
    release: ({ owner }) => greeted().release(owner),
    edit: async (params) => edit(params),
    readFile,
    changedAt,
    writeFile,
    copy,
    isInUse,
    remove,
    fingerprint,
  });

  const handle: Call = async (method, params, signal) => {
    if (method !== 'hello') greeted();
    try {
      return await api(method, params, signal);
    } catch (error) {
      throw errnoOf(error) ? new MycoError('ToolExecutionFailed', messageOf(error)) : error;
    }
  };

  const { peer, ended } = linkOver(process.stdin, process.stdout, handle);
  const signalled = new Promise((resolve) => ['SIGTERM', 'SIGINT', 'SIGHUP'].map((name) => process.on(name, resolve)));
  await Promise.race([ended, signalled]);
  // Nothing more is answered: a gate that is killed because its host is going down has not failed.
  peer.close(new MycoError('HostUnavailable', 'The host is shutting down.'));
  await processes?.endAll();
  process.exit(0);
}
