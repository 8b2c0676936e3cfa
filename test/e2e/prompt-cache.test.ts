import { expect, test } from 'vitest';
import { promptTokens } from '../../src/core/usage.ts';
import { KEY, parseRun, plan, Project } from '../support/project.ts';
import { does } from '../support/replies.ts';

const MODELS = {
  claude: 'anthropic/claude-sonnet-5-6',
  gpt: 'openai/gpt-6.2-sol',
  routedclaude: 'openrouter/anthropic/claude-opus-5.6',
  routedgpt: 'openrouter/openai/gpt-6.1-terra',
};

test("siblings read 95% of their first request from the cache, under each provider's rules", async () => {
  const tasks = Object.entries(MODELS).flatMap(([name, model]) =>
    [1, 2].map((number) => `- [ ] ${name}${number}: Part ${number} for ${name}\n  - model: ${model}`),
  );
  const project = await Project.create({
    plan: plan('true', `${'Context. '.repeat(4500)}\n`, ...tasks),
    server: { caches: true, respond: ({ agent }) => does(`touch .${agent}`) },
  });
  const { url } = project.server;
  const env = {
    ANTHROPIC_API_KEY: KEY,
    OPENAI_API_KEY: KEY,
    OPENROUTER_API_KEY: KEY,
    ANTHROPIC_BASE_URL: url,
    OPENAI_BASE_URL: url,
    OPENROUTER_BASE_URL: `${url}/api`,
  };
  const { code, events } = parseRun(await project.run(['orchestrate', 'plan.md', '--json'], { env }));
  expect(code).toBe(0);
  for (const model of Object.values(MODELS)) {
    const usages = events.flatMap((event) => (event.type === 'reply' && event.model === model ? event.usage : []));
    const [first, sibling] = usages.map((usage) => usage.cacheReadTokens / promptTokens(usage)).sort((a, b) => a - b);
    expect.soft(first, model).toBeLessThan(0.5);
    expect.soft(sibling, model).toBeGreaterThan(0.95);
  }
});
