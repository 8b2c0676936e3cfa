import { SelectList } from '@earendil-works/pi-tui';
import { expect, test } from 'vitest';
import { createAutocomplete } from '../../cli/chat/autocomplete.ts';
import { toolCallLines } from '../../cli/chat/tool-calls.ts';

test("an MCP tool's name is drawn as it is written", () => {
  const call = { type: 'call', id: 'a', name: 'mcp__everything__get-sum', arguments: '{}' } as const;
  expect(toolCallLines(call, { output: '3', isError: false }, { width: 80, isOpen: false })[0]).toContain(call.name);
});

test('the menu shows a long command whole', async () => {
  const name = 'mcp__everything__a-prompt-with-a-long-name';
  const listed = async () => [{ name, argument: '', description: 'Does a thing' }];
  const view = {
    sources: { skills: async () => [], customCommands: async () => [] },
    session: { control: { prompts: listed } },
  };
  const { items } = await createAutocomplete(view).getSuggestions(['/mcp__'], 0, 6);
  const theme = new Proxy({}, { get: () => String });
  expect(new SelectList(items, 8, theme).render(80)[0]).toMatch(new RegExp(`/${name} .*Does a thing`));
});
