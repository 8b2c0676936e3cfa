import { ChatAnthropic } from '@langchain/anthropic';
import { tool } from '@langchain/core/tools';
import { createReactAgent } from '@langchain/langgraph/prebuilt';
import { z } from 'zod';
import { prompts, runCommand, url } from './work.mjs';

const worker = createReactAgent({
  llm: new ChatAnthropic({ anthropicApiUrl: url, apiKey: 'none', model: 'claude-sonnet-4-5', streaming: true }),
  tools: [
    tool(runCommand, { name: 'bash', description: 'Runs a command.', schema: z.object({ command: z.string() }) }),
  ],
});

await Promise.all(
  prompts.map((content) => worker.invoke({ messages: [{ role: 'user', content }] }, { recursionLimit: 500 })),
);
