import { once } from 'node:events';
import { connect, createSecureServer, type SecureServerOptions } from 'node:http2';
import type { AddressInfo } from 'node:net';
import { expect, onTestFinished, test } from 'vitest';
import { certificateFor } from '../../support/certificate.ts';
import { ON_A_FLEET, useFleets } from '../../support/fleet.ts';
import { needs } from '../../support/processes.ts';
import { plan } from '../../support/project.ts';
import { bash, calls, report } from '../../support/replies.ts';

const createFleet = useFleets();
const API_KEY = 'the-key-of-the-temporal-namespace';
const GRPC = { ':status': 200, 'content-type': 'application/grpc' };
const UNAUTHENTICATED = { ...GRPC, 'grpc-status': '16', 'grpc-message': 'Request unauthorized.' };

/** The development server has neither TLS nor keys, so this stands in front of it. Resolves with its address. */
async function guard(address: string, certificate: SecureServerOptions): Promise<string> {
  const temporal = connect(`http://${address}`).on('error', () => undefined);
  const front = createSecureServer(certificate).on('stream', (near, headers) => {
    near.on('error', () => undefined);
    if (headers.authorization !== `Bearer ${API_KEY}`) return near.respond(UNAUTHENTICATED, { endStream: true });
    const far = temporal.request({ ...headers, ':scheme': 'http' }).on('error', () => near.close());
    let trailers = {};
    near.on('close', () => far.close()).on('wantTrailers', () => near.sendTrailers(trailers));
    far.on('trailers', (sent) => (trailers = sent));
    near.pipe(far).on('response', (answer) => {
      if (near.closed) return;
      if ('grpc-status' in answer) return near.respond(answer, { endStream: true });
      near.respond(answer, { waitForTrailers: true });
      far.pipe(near);
    });
  });
  onTestFinished(() => {
    front.close();
    temporal.destroy();
  });
  await once(front.listen(0, '127.0.0.1'), 'listening');
  return `127.0.0.1:${(front.address() as AddressInfo).port}`;
}

test(
  "a fleet follows Temporal's settings for TLS, the API key, the namespace and the task queue",
  { timeout: 300_000 },
  async (context) => {
    needs('openssl', context);
    const fleet = await createFleet(context, {
      plan: plan('true', '- [ ] a: A'),
      script: { '/a': [calls(bash('env > variables'), report())] },
    });
    const { project, temporal } = fleet;
    await temporal.run('operator', 'namespace', 'create', '--namespace', 'team');
    const { file, ...certificate } = certificateFor('DNS:temporal.test', project.out);
    Object.assign(project.env, {
      TEMPORAL_ADDRESS: await guard(temporal.address, certificate),
      TEMPORAL_API_KEY: API_KEY,
      TEMPORAL_TLS_SERVER_CA_CERT_PATH: file,
      TEMPORAL_TLS_SERVER_NAME: 'temporal.test',
      TEMPORAL_NAMESPACE: 'team',
      TEMPORAL_TASK_QUEUE: 'migration',
    });

    const refused = await Promise.all([
      project.run(ON_A_FLEET, { env: { TEMPORAL_API_KEY: 'another-key' } }),
      project.run(['worker'], { env: { TEMPORAL_API_KEY: 'another-key' } }),
      project.run(ON_A_FLEET, { env: { TEMPORAL_TLS_SERVER_CA_CERT_PATH: undefined } }),
    ]);
    expect(refused).toMatchObject([
      { code: 2, stderr: expect.stringMatching(/unauthorized[^]*TEMPORAL_API_KEY/) },
      { code: 2, stderr: expect.stringMatching(/unauthorized[^]*TEMPORAL_API_KEY/) },
      { code: 2, stderr: expect.stringContaining('TEMPORAL_TLS') },
    ]);

    await fleet.worker('one');
    expect((await fleet.orchestrate()).code).toBe(0);
    const listed = await temporal.run('workflow', 'describe', '--namespace', 'team', '-w', `myco-${fleet.session}`);
    expect(JSON.parse(listed)).toMatchObject({ executionConfig: { taskQueue: { name: 'migration' } } });
    expect(project.read('variables')).toContain('TEMPORAL_NAMESPACE=team');
    expect(fleet.git('log', '--all', '--format=', '--patch')).not.toContain(API_KEY);
  },
);
