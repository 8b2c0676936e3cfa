/* The tools with which an agent spawns, mails, waits for and stops other agents. */
import * as z from 'zod';
import { orchestrateInput, sendInput, spawnInput, stopInput, waitInput } from './delegation-contract.ts';
import { defineTool, textOutput } from './tool.ts';

export const delegationTools = [
  defineTool({
    name: 'spawn',
    description: 'Starts a child agent in the background, and returns its address. Its outcome comes as mail.',
    input: spawnInput,
    scheduling: 'grouped',
    action: ({ name }) => `spawn ${name}`,
    run: (input, { port, callId }) => textOutput(port.spawn({ ...input, callId })),
  }),
  defineTool({
    name: 'send',
    description: 'Mails any agent, by its address. One that has finished wakes, with its history.',
    input: sendInput,
    scheduling: 'ordered',
    action: ({ to }) => `send to ${to}`,
    run: (input, { port, callId }) => textOutput(port.send({ ...input, callId })),
  }),
  defineTool({
    name: 'wait',
    description:
      'Waits, at no cost, until agents have ended (all, by default) or you get a message, as when a job ends. Never poll.',
    input: waitInput,
    scheduling: 'waiting',
    action: ({ agents }) => `wait for ${agents?.join(', ') ?? 'its children and jobs'}`,
    isHarmless: () => true,
    run: (input, { port, signal }) => textOutput(port.wait(input, signal)),
  }),
  defineTool({
    name: 'agents',
    description: "Lists the session's agents and their states.",
    input: z.object({}),
    action: () => 'list agents',
    isHarmless: () => true,
    run: (_input, { port }) => textOutput(port.agents()),
  }),
  defineTool({
    name: 'stop',
    description: 'Stops an agent below you, and all below it.',
    input: stopInput,
    scheduling: 'ordered',
    action: ({ agent }) => `stop ${agent}`,
    run: (input, { port }) => textOutput(port.stop(input)),
  }),
  defineTool({
    name: 'orchestrate',
    description:
      'Runs a Markdown plan in the background: each `- [ ] id: task`, with optional `- after: ids` and `- verify: ' +
      'command` bullets under it, goes to a worker, and what passes is merged. The outcome comes as mail.',
    input: orchestrateInput,
    scheduling: 'ordered',
    action: ({ plan }) => `orchestrate ${plan}`,
    run: (input, { port, callId }) => textOutput(port.orchestrate({ ...input, callId })),
  }),
];
