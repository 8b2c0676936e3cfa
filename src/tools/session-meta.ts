import { metaInput } from './delegation-contract.ts';
import { defineTool, textOutput } from './tool.ts';

export const sessionMetaTool = defineTool({
  name: 'session_meta',
  description:
    'get or set the title, links, and your scratchpad, which outlasts compaction; list sessions; read a transcript.',
  input: metaInput,
  scheduling: 'ordered',
  action: ({ action }) => `${action} session_meta`,
  isHarmless: ({ action }) => action !== 'set',
  unused: (input) =>
    input.action === 'set'
      ? []
      : (['title', 'scratchpad', 'pull_requests', 'worktrees'] as const).filter((name) => input[name]?.length),
  run: (input, { port, limits: { outputBytes } }) => textOutput(port.meta({ ...input, outputBytes })),
});
