import { expect, test } from 'vitest';
import { withholdCredentialsOfRun } from '../../src/fleet/worker/run-models.ts';
import { configWith } from '../models/conversation.ts';

test("a fleet worker withholds the keys of its default model and of the whole plan's, and no others", () => {
  const config = configWith({ GEMINI_API_KEY: 'g', DEEPSEEK_API_KEY: 'd', MISTRAL_API_KEY: 'm' });
  const nested = { tasks: [{ escalate: [{ model: 'mistral/large' }] }] };
  withholdCredentialsOfRun({ tasks: [{}, { subplan: nested }] }, config);
  expect(config.toolEnv).toEqual({ DEEPSEEK_API_KEY: 'd' });
});
