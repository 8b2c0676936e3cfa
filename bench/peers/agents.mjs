import * as sdk from '@openai/agents';
import { z } from 'zod';
import { prompts, runCommand, url } from './work.mjs';

sdk.setTracingDisabled(true);
sdk.setDefaultModelProvider(new sdk.OpenAIProvider({ baseURL: `${url}/v1`, apiKey: 'none' }));
const parameters = z.object({ command: z.string() });
const tools = [sdk.tool({ name: 'bash', description: 'Runs a command.', parameters, execute: runCommand })];
const worker = new sdk.Agent({ name: 'worker', model: 'scripted', tools });

await Promise.all(
  prompts.map(async (prompt) => {
    const stream = await sdk.run(worker, prompt, { stream: true, maxTurns: 500 });
    await stream.toStream().pipeTo(new WritableStream());
    await stream.completed;
  }),
);
