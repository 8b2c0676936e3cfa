import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { KEY, parseRun, Project } from '../support/project.ts';
import { bash, calls, edit, PIXEL, says } from '../support/replies.ts';

const [WRITTEN, NAMED] = ['written-in-the-config', 'named-by-a-variable'];

test("Bedrock works from the build, with the user's headers and not the project's, and with a model that sees no images", async () => {
  const project = await Project.create({
    files: { 'dot.png': PIXEL, '.myco/config.toml': '[providers.bedrock]\nheaders = { X-Project = "of-the-project" }' },
    config: `[providers.bedrock]\nheaders = { X-Key = "${WRITTEN}", X-Gate = "\${GATE}" }`,
    server: { isTextOnly: true },
    provokesRejection: true,
    script: {
      '/': [
        calls(bash('env; cat "$MYCO_HOME/config.toml"'), edit({ command: 'view', path: 'dot.png' })),
        says('Done.'),
      ],
    },
  });
  const env = {
    ANTHROPIC_BEDROCK_BASE_URL: project.server.url,
    AWS_BEARER_TOKEN_BEDROCK: KEY,
    AWS_EC2_METADATA_DISABLED: 'true',
    GATE: NAMED,
  };
  const model = 'bedrock/global.anthropic.claude-sonnet-5-6';
  const { code, stderr } = parseRun(await project.run(['-p', 'Go.', '--json', '--model', model], { env }));
  const { headers, news } = project.requests('/')[1]!;
  expect([code, headers['x-key'], headers['x-gate'], headers['x-project']]).toEqual([0, WRITTEN, NAMED, undefined]);
  expect(news).toMatch(/X-Key = "\[redacted key\]"[^]*you cannot see images/);
  expect([news.includes('GATE='), stderr]).toEqual([false, expect.stringContaining('refuses images')]);

  const files = readdirSync(project.sessions()[0]!, { withFileTypes: true }).filter((entry) => entry.isFile());
  const recorded = files.map(({ name }) => readFileSync(join(project.sessions()[0]!, name), 'utf8')).join('');
  const { stdout: shown } = await project.run(['config'], { env });
  expect(shown).toMatch(/X-Key = "…"[^]*X-Project/);
  expect(recorded + shown).not.toMatch(new RegExp(`${WRITTEN}|${NAMED}|of-the-project`));
});
