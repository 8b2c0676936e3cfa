import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { expect, test } from 'vitest';
import { faultsInFrames } from '../support/acp-frames.ts';
import { REPOSITORY } from '../support/build.ts';
import { startEditor } from '../support/editor.ts';
import { mark } from '../support/marks.ts';
import { startMcpServer } from '../support/mcp-server.ts';
import type { Reply } from '../support/model-server/index.ts';
import { KEY, plan, Project } from '../support/project.ts';
import { bash, call, calls, does, edit, held, never, PIXEL, says, spawn } from '../support/replies.ts';

const EVERYTHING = join(REPOSITORY, 'node_modules/@modelcontextprotocol/server-everything/dist/index.js');
const END = { stopReason: 'end_turn' };
const replace = (old_str: string, new_str: string) => edit({ command: 'str_replace', path: 'a.txt', old_str, new_str });

test('the check of frames finds one that is wrong for its method', () => {
  const update = { sessionUpdate: 'tool_call', toolCallId: '1' };
  const frames = [
    { jsonrpc: '2.0', method: 'session/update', params: { sessionId: 's', update } },
    { jsonrpc: '2.0', id: 1, method: 'session/prompt', params: { sessionId: 's', prompt: [] } },
    { jsonrpc: '2.0', id: 1, result: {} },
  ];
  expect(faultsInFrames(frames)).toHaveLength(2);
});

test('an editor sees a chat: text, edits, approvals, a steer and a cancel; and another process loads it', async () => {
  const project = await Project.create({
    files: { 'a.txt': `one\ntwo\n${KEY}\n`, 'linked file.md': 'Linked words.' },
    config: '[approvals]\nask = ["bash"]',
    script: {
      '/': [
        { thinking: 'Let me look.', text: `Found ${KEY} here.`, calls: [edit({ command: 'view', path: 'a.txt' })] },
        calls(replace('one', '1'), replace('two', '2'), edit({ command: 'create', path: 'b.txt', file_text: 'b\n' })),
        calls(bash('echo "a \\`\\`\\` b"')),
        calls(bash('touch denied')),
        calls(bash('touch elsewhere')),
        says('Edited, sk'),
        calls(bash(`${mark('slow')}; echo so far; sleep 600`)),
        says('Still here.'),
        says('Loaded.'),
      ],
    },
  });
  const [a, b] = [join(project.dir, 'a.txt'), join(project.dir, 'b.txt')];
  // The provider's SDK then logs to the console.
  const editor = await startEditor(project, { ANTHROPIC_LOG: 'debug' });
  const chat = await editor.open();
  const { sessionId } = chat;
  const turn = chat.prompt(
    'Edit it.',
    { type: 'image', mimeType: 'image/png', data: PIXEL.toString('base64') },
    { type: 'resource', resource: { uri: 'file:///unsaved.ts', text: 'Unsaved words.' } },
    { type: 'resource_link', name: 'linked', uri: pathToFileURL(join(project.dir, 'linked file.md')).href },
  );
  const first = await editor.question(0);
  expect(first.request.toolCall.toolCallId).toBe(chat.calls().at(-1)!.toolCallId);
  first.choose('allow_once');
  (await editor.question(1)).choose('reject_once');
  const third = await editor.question(2);
  await project.command('steer', '/', 'From a terminal.');
  await project.command('approve', '3');
  expect(await turn).toEqual(END);

  expect(third.signal.aborted).toBe(true);
  expect([project.has('denied'), project.has('elsewhere')]).toEqual([false, true]);
  expect(project.requests('/')[0]!.text).toMatch(/The image follows[^]*Unsaved words[^]*Linked words/);
  expect(chat.text('agent_thought_chunk')).toBe('Let me look.');
  expect(chat.text('user_message_chunk')).toBe('From a terminal.');
  expect(chat.text()).toMatch(/^Found \[redacted key\] here\.\s*request 3 approved \(user\)\n\nEdited, sk$/);
  const rest = '\n[redacted key]\n';
  expect(chat.calls()).toMatchObject([
    { kind: 'read', title: 'Read a.txt', status: 'completed', locations: [{ path: a }] },
    { kind: 'edit', content: [{ type: 'diff', path: a, oldText: `one\ntwo${rest}`, newText: `1\ntwo${rest}` }] },
    { kind: 'edit', content: [{ type: 'diff', path: a, oldText: `1\ntwo${rest}`, newText: `1\n2${rest}` }] },
    { title: 'Write b.txt', content: [{ type: 'diff', path: b, oldText: null, newText: 'b\n' }] },
    { kind: 'execute', status: 'completed', content: [{ content: { text: '````\na ``` b\n````' } }] },
    { title: 'touch denied', status: 'failed' },
    { title: 'touch elsewhere', status: 'completed' },
  ]);
  const { usage } = (await project.tree()).agents[0]!;
  expect(chat.updates('usage_update').at(-1)!.cost).toEqual({ amount: usage.costUsd, currency: 'USD' });

  const slow = chat.prompt('Take long.');
  (await editor.question(3)).choose('allow_once');
  const command = await project.marked('slow');
  await expect.poll(() => JSON.stringify(chat.calls().at(-1)!.content)).toContain('so far');
  await editor.agent.notify('session/cancel', { sessionId });
  expect(await slow).toEqual({ stopReason: 'cancelled' });
  expect([command.isRunning(), chat.calls().at(-1)!.status]).toEqual([false, 'failed']);
  expect(await chat.prompt('Are you there?')).toEqual(END);
  await editor.agent.request('session/set_config_option', { sessionId, configId: 'effort', value: 'low' });
  await editor.quit();
  expect(editor.lines.join()).not.toContain(KEY);

  const next = await startEditor(project);
  const { sessions } = await next.agent.request('session/list', { cwd: project.dir });
  expect(sessions).toMatchObject([{ sessionId, cwd: project.dir }]);
  const loaded = await next.agent.request('session/load', { sessionId, cwd: project.dir, mcpServers: [] });
  expect(loaded.configOptions).toMatchObject([{ id: 'model' }, { id: 'effort', currentValue: 'low' }]);
  const again = next.session(sessionId);
  expect(again.text('user_message_chunk')).toMatch(/^Edit it\.[^]*<image>[^]*From a terminal\.Take long\.Are you/);
  const outline = ({ calls: all }: typeof chat) =>
    all().map(({ toolCallId, title, status }) => [toolCallId, title, status]);
  expect(outline(again)).toEqual(outline(chat));
  expect(await again.prompt('Again.')).toEqual(END);
  expect(again.text()).toMatch(/^Found[^]*Still here\.Loaded\.$/);
  await next.quit();
});

test('commands, a plan and children show in an editor; a cancel stops children, and the end of stdin stops all', async () => {
  const task = held(does('touch one'));
  const project = await Project.create({
    files: { '.agents/skills/greet/SKILL.md': '---\nname: greet\ndescription: Greets.\n---\nSay hello twice.' },
    config: '[approvals]\nask = ["search"]',
    plan: plan('true', '- [ ] one: First', '- [ ] two: Second', '  - after: one'),
    script: {
      '/': [
        says('Hello hello.'),
        says('The plan is done.'),
        says('A summary.'),
        calls(spawn('kid')),
        says('It works.'),
        calls(bash(`${mark('last')}; sleep 600`)),
      ],
      '/plan/one': [task.step],
      '/plan/two': [does('touch two')],
      '/kid': [calls(call('search', { query: 'x', mode: 'text' })), calls(bash(`${mark('kid')}; sleep 600`))],
    },
  });
  const editor = await startEditor(project);
  const chat = await editor.open();
  const commands = () => chat.updates('available_commands_update')[0]?.availableCommands.map(({ name }) => name);
  await expect.poll(commands).toEqual(expect.arrayContaining(['compact', 'orchestrate', 'greet']));
  expect(commands()).not.toContain('quit');
  await expect(chat.prompt('/quit')).rejects.toMatchObject({ code: -32602 });
  for (const typed of ['/title Mine', '/effort low', '/model', '/session', '/jobs', '/hosts'])
    expect(await chat.prompt(typed)).toEqual(END);
  expect(chat.text()).toMatch(/Title: Mine[^]*effort is now low[^]*Which model\?\s+lab\/claude[^]*local/);
  expect(chat.updates('session_info_update')).toMatchObject([{ title: 'Mine' }]);
  expect(chat.updates('config_option_update').at(-1)!.configOptions[1]).toMatchObject({ currentValue: 'low' });
  await chat.prompt('/greet');
  expect(project.requests('/')[0]!.text).toContain('Say hello twice.');

  const running = chat.prompt('/orchestrate plan.md');
  const statuses = () =>
    chat
      .updates('plan')
      .at(-1)
      ?.entries.map(({ status }) => status);
  await expect.poll(statuses).toEqual(['in_progress', 'pending']);
  task.release();
  expect(await running).toEqual(END);
  expect([statuses(), project.has('two')]).toEqual([['completed', 'completed'], true]);
  expect(chat.calls()).toMatchObject([{ title: 'Agent /plan', status: 'completed' }]);
  expect(await chat.prompt('/compact')).toEqual(END);
  expect(chat.text()).toMatch(/The plan is done\.\s*Compacted, from/);

  const delegated = chat.prompt('Delegate.');
  const asked = await editor.question(0);
  expect(asked.request.toolCall.title).toMatch(/^\/kid asks/);
  asked.choose('reject_once');
  const kid = await project.marked('kid');
  const kidCall = () => chat.calls().find(({ title }) => title === 'Agent /kid')!;
  await expect.poll(() => JSON.stringify(kidCall()) + chat.text()).toMatch(/kid: .*It works/s);
  await editor.agent.notify('session/cancel', { sessionId: chat.sessionId });
  expect(await delegated).toEqual({ stopReason: 'cancelled' });
  expect([kid.isRunning(), kidCall().status]).toEqual([false, 'failed']);

  chat.prompt('Once more.').catch(() => undefined);
  const last = await project.marked('last');
  await editor.quit();
  expect(last.isRunning()).toBe(false);
});

test("each session has its own folder and the editor's MCP servers, whose secrets are not recorded", async () => {
  const [inHeader, inEnv] = ['header-secret-0123456789', 'env-secret-0123456789'];
  const web = await startMcpServer({
    methods: {
      'tools/list': () => ({ tools: [{ name: 'who', inputSchema: { type: 'object' } }] }),
      'tools/call': (_, token) => ({ content: [{ type: 'text', text: `You are ${token}.` }] }),
    },
  });
  const project = await Project.create({
    files: { 'sub/file': '' },
    script: {
      '/': [
        calls(call('mcp__web__who'), call('mcp__local__get-env')),
        says('Done.'),
        calls(bash('pwd')),
        says('There.'),
      ],
    },
  });
  const editor = await startEditor(project);
  const mcpServers = [
    {
      type: 'http' as const,
      name: 'web',
      url: web.url,
      headers: [{ name: 'Authorization', value: `Bearer ${inHeader}` }],
    },
    { name: 'local', command: process.execPath, args: [EVERYTHING], env: [{ name: 'API_TOKEN', value: inEnv }] },
  ];
  const [served, plain] = await Promise.all([
    editor.open({ mcpServers }),
    editor.open({ cwd: join(project.dir, 'sub') }),
  ]);
  await served.prompt('Call them.');
  await plain.prompt('Where?');

  expect(JSON.stringify(served.calls())).toMatch(/You are \[redacted key\].*API_TOKEN\W+\[redacted key\]/);
  expect(JSON.stringify(served.updates('available_commands_update'))).toMatch(/mcp__local__simple-prompt/);
  expect(JSON.stringify(plain.calls())).toContain(join(project.dir, 'sub'));
  expect(project.requests('/')[2]!.tools.join()).not.toContain('mcp__');
  const { sessionId } = served;
  await editor.agent.request('session/close', { sessionId });
  await expect(served.prompt('Closed?')).rejects.toMatchObject({ code: -32002 });
  await editor.agent.request('session/resume', { sessionId, cwd: project.dir, mcpServers: mcpServers.slice(0, 1) });
  expect(served.text()).toBe('Done.');
  await editor.quit();
  const recorded = project.sessions().map((folder) => readFileSync(join(folder, 'rollout.jsonl'), 'utf8'));
  expect(recorded.join()).not.toContain('secret-0123456789');
});

test('a failure names its cause, and the session goes on, even once it has been stopped', async () => {
  let step: () => Reply | Promise<Reply>;
  const project = await Project.create({
    config: '[limits]\nturns = 6',
    server: { respond: () => step() },
  });
  const editor = await startEditor(project);
  await expect(editor.open({ cwd: 'relative' })).rejects.toMatchObject({ code: -32602 });
  const missing = { sessionId: 'none', cwd: project.dir, mcpServers: [] };
  await expect(editor.agent.request('session/load', missing)).rejects.toMatchObject({ code: -32002 });
  const chat = await editor.open();
  let count = 0;
  const endings = {
    refusal: (): Reply => ({ stop: 'refusal' }),
    max_tokens: (): Reply => ({ text: 'And', stop: 'length' }),
    max_turn_requests: () => calls(edit({ command: 'view', path: `missing-${count++}` })),
  };
  for (const [stopReason, reply] of Object.entries(endings)) {
    step = reply;
    expect(await chat.prompt('One.')).toEqual({ stopReason });
  }
  step = () => ({ http: { status: 401 } });
  await expect(chat.prompt('Two.')).rejects.toMatchObject({ code: -32000, data: { code: 'AuthenticationFailed' } });
  await editor.agent.request('session/set_config_option', {
    sessionId: chat.sessionId,
    configId: 'model',
    value: 'lab/claude-opus-5-5',
  });
  step = never;
  const stopped = chat.prompt('Three.');
  await project.server.seen(({ model }) => model === 'claude-opus-5-5');
  await project.command('cancel');
  expect(await stopped).toEqual({ stopReason: 'cancelled' });
  step = () => says('Back.');
  expect(await chat.prompt('Four.')).toEqual(END);
  expect(chat.text()).toContain('Back.');
  expect(project.requests('/').at(-1)!.model).toBe('claude-opus-5-5');
  await editor.quit();

  const keyless = await startEditor(project, { LAB_KEY: '' });
  await expect(keyless.open()).rejects.toMatchObject({
    code: -32000,
    message: expect.stringMatching(/LAB_KEY[^]*`env`/),
  });
  await keyless.quit();
});
