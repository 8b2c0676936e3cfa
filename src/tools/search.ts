import { hostInput, searchInput } from './host-tool-contract.ts';
import { defineTool, onHost, textOutput } from './tool.ts';

export const searchTool = defineTool({
  name: 'search',
  description:
    'text: regex. files: fuzzy path or glob. symbols: definitions; with no query, outlines path. indexed ' +
    '(words), semantic (meaning): in registered folders, skills and memory.',
  input: searchInput.extend({ host: hostInput }),
  action: ({ host, query, mode, path, index }) =>
    onHost(host, [index ? `index ${index}` : `search ${mode}`, !index && query, path].filter(Boolean).join(' ')),
  paths: ({ path }) => (path === undefined ? [] : [path]),
  isHarmless: ({ index = 'list' }) => index === 'list',
  unused(input) {
    const forText = ['ignore_case', 'context'] as const;
    const idle = input.index ? (['query', 'glob', ...forText] as const) : input.mode === 'text' ? [] : forText;
    return idle.filter((name) => input[name]);
  },
  run: (input, { port, limits: { outputBytes }, signal }) => textOutput(port.search({ ...input, outputBytes }, signal)),
});
