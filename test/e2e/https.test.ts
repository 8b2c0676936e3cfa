import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { connect, type AddressInfo } from 'node:net';
import { join } from 'node:path';
import { createServer } from 'node:tls';
import { expect, onTestFinished, test } from 'vitest';
import { needs } from '../support/processes.ts';
import { KEY, Project } from '../support/project.ts';
import { bash, calls, says } from '../support/replies.ts';

test('a provider is reached over TLS, and only if its certificate is trusted', async (context) => {
  needs('openssl', context);
  const project = await Project.create({
    config: 'limits.request_retries = 0',
    script: { '/': [calls(bash('true')), says('Safe.')] },
  });
  const subject = '-subj /CN=test -addext subjectAltName=IP:127.0.0.1';
  const request = `req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key -out cert ${subject}`;
  execFileSync('openssl', request.split(' '), { cwd: project.out, stdio: 'ignore' });
  const front = createServer({ key: project.sign('key'), cert: project.sign('cert') }, (near) => {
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
  const { stdout } = await project.run(args, { env: { ...env, NODE_EXTRA_CA_CERTS: join(project.out, 'cert') } });
  expect(stdout).toBe('Safe.\n');
});
