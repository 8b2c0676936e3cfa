import { expect, test } from 'vitest';
import { textOf } from '../../src/core/messages.ts';
import { contentOfResult } from '../../src/mcp/content.ts';
import { argumentValues } from '../../src/mcp/prompt-arguments.ts';
import { connect, startMcpServer, type McpServerOptions } from '../support/mcp-server.ts';

const says = (text: string) => ({ type: 'text', text });
const tool = (name: unknown, more: object = {}) => ({ name, inputSchema: { type: 'object' }, ...more });

async function serving(tools: unknown[], { methods, ...more }: Partial<McpServerOptions> = {}, settings = {}) {
  const server = await startMcpServer({
    ...more,
    methods: {
      'tools/list': () => ({ tools, nextCursor: null }),
      'tools/call': ({ name }) => ({ content: [says(String(name))] }),
      ...methods,
    },
  });
  return { ...server, ...(await connect({ url: server.url, ...settings })) };
}

test('a bad tool costs only itself, and the user is told', async () => {
  const { servers, warnings, call } = await serving([
    tool('good', { annotations: { readOnlyHint: true } }),
    null,
    tool(7),
    tool('good'),
    tool('words', { inputSchema: 'none' }),
    tool('huge', { inputSchema: { properties: { a: { enum: Array.from({ length: 9000 }, (_, n) => `v${n}`) } } } }),
    tool('bare', { inputSchema: undefined, description: null, annotations: { readOnlyHint: 'yes' } }),
    tool('output', { outputSchema: { type: 'array', items: { $ref: '#/nowhere' } } }),
  ]);
  expect(servers.tools.map(({ name, onlyReads }) => [name, onlyReads])).toEqual([
    ['mcp__s__good', true],
    ['mcp__s__bare', false],
    ['mcp__s__output', false],
  ]);
  expect(warnings).toEqual([
    expect.stringMatching(/"s" are left out: number 2 .*number 3 .*good .*again.*words .*huge/),
  ]);
  expect(await call('output')).toEqual({ content: [says('output')], isError: false });
});

test('names and descriptions are made acceptable, and each name still reaches its own tool', async () => {
  const names = ['a.b', 'a/b', 'a_b', 'é', 'x'.repeat(80), `${'x'.repeat(80)}y`];
  const description = 'One sentence here. '.repeat(80).trim();
  const { servers } = await serving(names.map((name) => tool(name, { description })));
  for (const [index, offered] of servers.tools.entries()) {
    expect(offered.name).toMatch(/^[\w-]{1,64}$/);
    expect(offered.description.length).toBeLessThanOrEqual(1024);
    expect(`${offered.description} ${String(offered.parameters.description)}`).toBe(description);
    expect(textOf((await servers.call(offered.name, {}, 1000)).content)).toBe(names[index]);
  }
  expect(servers.tools).toHaveLength(names.length);
});

test('the config chooses among many tools, and the user is told when there are too many or a name is wrong', async () => {
  const tools = Array.from({ length: 120 }, (_, n) => tool(`t${n}`));
  expect((await serving(tools)).warnings).toEqual([expect.stringMatching(/120 tools.*enabled_tools/)]);
  const { servers, warnings } = await serving(
    tools,
    {},
    { enabled_tools: ['t1', 't2', 'typo'], disabled_tools: ['t2'] },
  );
  expect([servers.tools.map(({ name }) => name), warnings]).toEqual([
    ['mcp__s__t1'],
    [expect.stringContaining('lacks: typo')],
  ]);
});

test('a list is read page by page, until a cursor comes again', async () => {
  const list = ({ cursor = 'first' }) => ({ tools: [tool(cursor)], nextCursor: 'second' });
  const { servers, warnings } = await serving([], { methods: { 'tools/list': list } });
  expect([servers.tools.map(({ name }) => name), warnings]).toEqual([['mcp__s__first', 'mcp__s__second'], []]);
});

test('instructions are bounded, and given only with a tool of their server', async () => {
  const { servers } = await serving([tool('a')], { instructions: 'Long. '.repeat(5000) });
  expect(servers.instructionsFor(() => true)[0]!.words).toMatch(/^Long\. .{3990,4010}is cut]$/);
  expect(servers.instructionsFor(() => false)).toEqual([]);
});

const LONG = 'line\n'.repeat(30);

test.for<[string, unknown, unknown, string]>([
  ['a summary', [says('2 found')], { ids: [1, 2] }, '2 found\n\nStructured content: {"ids":[1,2]}'],
  ['no text', undefined, { a: 1 }, '{"a":1}'],
  ['the same as JSON', [says('Found:'), says('{ "b": 2, "a": 1 }')], { a: 1, b: 2 }, 'Found:\n{ "b": 2, "a": 1 }'],
  ['the same in a sentence', [says('Got {"a":1}.')], { a: 1 }, 'Got {"a":1}.'],
  ['its only field as text', [says('hello')], { result: 'hello' }, 'hello'],
  ['its only field as blocks', [says('{"a":1}'), says('2')], { result: [{ a: 1 }, 2] }, '{"a":1}\n2'],
  [
    'one long field as text',
    [says(LONG)],
    { body: LONG, more: true },
    `${LONG}\n\nStructured content: {"body":"[as above]","more":true}`,
  ],
  [
    'blocks that are malformed',
    [{ type: 'table', rows: 1 }, 'plain', says('ok')],
    null,
    '{"type":"table","rows":1}\nplain\nok',
  ],
  ['nothing', [], undefined, '(no text)'],
])('a result with %s says everything once', ([, content, structuredContent, expected]) => {
  expect(textOf(contentOfResult({ content, structuredContent }, 1000))).toBe(expected);
});

test('a long text leaves room for the structured content', () => {
  const words = textOf(contentOfResult({ content: [says('x'.repeat(5000))], structuredContent: { next: 'p2' } }, 1000));
  expect([words.length < 1050, words]).toEqual([true, expect.stringContaining('{"next":"p2"}')]);
});

test.for<[string, object]>([
  [' Paris France', { city: 'Paris', state: 'France' }],
  [' "New York" the  empire "state"', { city: 'New York', state: 'the  empire "state"' }],
  [' state="New York" Albany', { city: 'Albany', state: 'New York' }],
  [' a=b state=', { city: 'a=b', state: '' }],
  [' "two\nlines"\r\n\npiped input', { city: 'two\nlines' }],
  ['', {}],
])('the arguments %j of a prompt are %j', ([typed, values]) => {
  expect(argumentValues(typed, ['city', 'state'])).toEqual(values);
});

test('prompts are listed, completed and filled in, and a bad one costs only itself', async () => {
  const trip = {
    name: 'plan.trip',
    description: 'Plans.',
    arguments: [{ name: 'city', required: true }, { name: 'day' }],
  };
  const { servers, warnings, received } = await serving([], {
    methods: {
      'prompts/list': () => ({ prompts: [{ title: 'No name' }, trip] }),
      'prompts/get': (params) => ({
        messages: [
          { role: 'user', content: says(JSON.stringify(params)) },
          { role: 'assistant', content: says('Sure.') },
        ],
      }),
      'completion/complete': () => ({ completion: { values: ['Nice', 'New York'] } }),
    },
  });
  const { prompts } = servers;
  expect(warnings).toEqual([expect.stringContaining('1 of the 2 prompts')]);
  expect(prompts.commands()).toEqual([{ name: 'mcp__s__plan_trip', argument: 'city [day]', description: 'Plans.' }]);
  expect(await prompts.complete('/mcp__s__plan_trip city=N')).toEqual(['city=Nice', 'city="New York"']);
  await prompts.complete('/mcp__s__plan_trip Nice ');
  expect(received.at(-1)!.params).toMatchObject({
    argument: { name: 'day', value: '' },
    context: { arguments: { city: 'Nice' } },
  });
  expect(await prompts.complete('/mcp__s__plan_trip Nice monday m')).toEqual([]);

  expect(textOf(await prompts.invokedBy('/mcp__s__plan_trip Nice'))).toContain(
    '[user]\n{"name":"plan.trip","arguments":{"city":"Nice"}}\n\n[assistant]\nSure.',
  );
  await expect(prompts.invokedBy('/mcp__s__plan_trip')).rejects.toMatchObject({
    code: 'UsageInvalid',
    message: expect.stringContaining('needs city'),
  });
  await expect(prompts.invokedBy('/mcp__s__other')).rejects.toThrow('No MCP server has the prompt');
  expect(await prompts.invokedBy('Use /mcp__s__plan_trip')).toEqual([]);
});
