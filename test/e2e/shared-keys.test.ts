import { expect, test } from 'vitest';
import { KEY, parseRun, plan, Project } from '../support/project.ts';
import { bash, calls, does, report, says, spawn, wait } from '../support/replies.ts';

const SHARED = ['GEMINI_API_KEY', 'DEEPSEEK_API_KEY', 'MISTRAL_API_KEY', 'AZURE_OPENAI_API_KEY'];

test('a gate has the keys of the providers that the plan does not use', async () => {
  const project = await Project.create({
    plan: plan('env >> "$OUT/gate"', '- [ ] a: A', '  - model: deepseek/deepseek-v4-pro'),
    sandbox: 'mode = "off"',
    script: { '/a': [does('touch a')] },
  });
  const keys = Object.fromEntries(SHARED.map((name) => [name, `the-value-of-${name}`]));
  const env = { ...keys, DEEPSEEK_API_KEY: KEY, DEEPSEEK_BASE_URL: project.server.url };
  expect(parseRun(await project.run(['orchestrate', 'plan.md', '--json'], { env })).code).toBe(0);
  expect(SHARED.filter((name) => !project.sign('gate').includes(`${name}=`))).toEqual(['DEEPSEEK_API_KEY']);
});

test('a running session withholds credentials from the moment that their provider is chosen', async () => {
  const look = bash('echo "[$AWS_SECRET_ACCESS_KEY$COPY]"; cat kept');
  const project = await Project.create({
    files: { kept: 'made-up-secret-key' },
    script: {
      '/': [
        calls(look),
        calls(spawn('child', { model: 'bedrock/global.anthropic.claude-sonnet-5-6' }), wait()),
        calls(look),
        says('Done.'),
      ],
      '/child': [calls(report())],
    },
  });
  const env = {
    ANTHROPIC_BEDROCK_BASE_URL: project.server.url,
    AWS_BEARER_TOKEN_BEDROCK: KEY,
    AWS_EC2_METADATA_DISABLED: 'true',
    AWS_SECRET_ACCESS_KEY: 'made-up-secret-key',
    COPY: ' made-up-secret-key',
  };
  await project.run(['-p', 'Go.'], { env });
  const [, before, , after] = project.requests('/');
  expect(before?.news).toContain('[made-up-secret-key made-up-secret-key]');
  expect(after?.news).toContain('[]\n[redacted key]');
});
