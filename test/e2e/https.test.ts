import { once } from 'node:events';
import { connect, type AddressInfo } from 'node:net';
import { createServer } from 'node:tls';
import { expect, onTestFinished, test } from 'vitest';
import { certificateFor } from '../support/certificate.ts';
import { needs } from '../support/processes.ts';
import { KEY, Project } from '../support/project.ts';
import { bash, calls, says } from '../support/replies.ts';

test('a provider is reached over TLS, and only if its certificate is trusted', async (context) => {
  needs('openssl', context);
  const project = await Project.create({
    config: 'limits.request_retries = 0',
    script: { '/': [calls(bash('true')), says('Safe.')] },
  });
  const { file, ...certificate } = certificateFor('IP:127.0.0.1', project.out);
  const front = createServer(certificate, (near) => {
    const far = connect(Number(new URL(project.server.url).port), '127.0.0.1');
    near
      .on('error', () => far.destroy())
      .pipe(far)
      .on('error', () => near.destroy())
      .pipe(near);
  });
  onTestFinished(() => void front.close());
  await once(front.listen(0, '127.0.0.1'), 'listening');

  const args = ['-p', 'Go.', '--model', 'anthropic/claude-sonnet-5-6'];
  const env = {
    ANTHROPIC_API_KEY: KEY,
    ANTHROPIC_BASE_URL: `https://127.0.0.1:${(front.address() as AddressInfo).port}`,
  };
  expect((await project.run(args, { env })).stderr).toMatch(/self.signed certificate/);
  expect(project.server.requests).toEqual([]);
  const { stdout } = await project.run(args, { env: { ...env, NODE_EXTRA_CA_CERTS: file } });
  expect(stdout).toBe('Safe.\n');
});
