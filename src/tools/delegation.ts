/* The tools with which an agent spawns, mails, waits for and stops other agents. */
import * as z from 'zod';
import { orchestrateInput, sendInput, spawnInput, stopInput, waitInput } from './delegation-contract.ts';
import { defineTool, textOutput } from './tool.ts';

export const delegationTools = [
  defineTool({
    name: 'spawn',
    description: 'Starts a child agent. Its outcome comes as mail.',
    input: spawnInput,
    scheduling: 'grouped',
    action: ({ name }) => `spawn ${name}`,
    run: (input, { port, callId }) => textOutput(port.spawn({ ...input, callId })),
  }),
  defineTool({
    name: 'send',
    description: 'Mails an agent by address, waking a finished one.',
    input: sendInput,
    scheduling: 'ordered',
    action: ({ to }) => `send to ${to}`,
    run: (input, { port, callId }) => textOutput(port.send({ ...input, callId })),
  }),
  defineTool({
    name: 'wait',
    description: 'Waits for agents (by default, all your children), or for mail, as when a job ends. Never poll.',
    input: waitInput,
    scheduling: 'waiting',
    action: ({ agents }) => `wait for ${agents?.join(', ') ?? 'its children and jobs'}`,
    isHarmless: () => true,
    run: (input, { port, signal }) => textOutput(port.wait(input, signal)),
  }),
  defineTool({
    name: 'agents',
    description: 'Lists agents.',
    input: z.object({}),
    action: () => 'list agents',
    isHarmless: () => true,
    run: (_input, { port }) => textOutput(port.agents()),
  }),
  defineTool({
    name: 'stop',
    description: 'Stops an agent below you.',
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
