import { once } from 'node:events';
import { request } from 'node:http';
import { text } from 'node:stream/consumers';
import { prompts, runCommand, url } from './work.mjs';

// The requests and the commands, and nothing else.

async function nextCall(messages) {
  const sent = request(`${url}/v1/messages`, { method: 'POST' }).end(
    JSON.stringify({ messages, tools: [{ name: 'bash' }] }),
  );
  const [response] = await once(sent, 'response');
  const events = [...(await text(response)).matchAll(/^data: (.*)/gm)].map(([, data]) => JSON.parse(data));
  const json = events.map(({ delta }) => delta?.partial_json ?? '').join('');
  return json && { ...events.find((event) => event.content_block).content_block, input: JSON.parse(json) };
}

await Promise.all(
  prompts.map(async (prompt) => {
    const messages = [{ role: 'user', content: prompt }];
    for (let call; (call = await nextCall(messages));) {
      const result = { type: 'tool_result', tool_use_id: call.id, content: await runCommand(call.input) };
      messages.push({ role: 'assistant', content: [call] }, { role: 'user', content: [result] });
    }
  }),
);
