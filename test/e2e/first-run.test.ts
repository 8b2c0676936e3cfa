import { execFileSync, spawnSync } from 'node:child_process';
import { readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { reports, run } from '../support/acp-agent/index.ts';
import { addAgent } from '../support/acp-agent/project.ts';
import { startLocalServer } from '../support/local-server.ts';
import { freePort } from '../support/ports.ts';
import { needs } from '../support/processes.ts';
import { KEY, plan, Project, type ProjectOptions } from '../support/project.ts';
import { says } from '../support/replies.ts';
import { writeFiles } from '../support/scratch.ts';
import { inTerminal } from '../support/terminal.ts';

const MY_CONFIG = '# Mine\n[sandbox]\nmode = "off"\n';

/** A user with no model, no key and no local server, whatever this machine has. */
async function newcomer(options: ProjectOptions = {}) {
  const project = await Project.create(options);
  const config = join(project.home, 'config.toml');
  writeFileSync(config, MY_CONFIG);
  const closed = `http://127.0.0.1:${await freePort()}`;
  for (const name of ['OLLAMA', 'LLAMACPP', 'LMSTUDIO', 'VLLM']) project.env[`${name}_BASE_URL`] = closed;
  // Only `bin` is searched for agents, since the machine may have real ones.
  const bin = join(project.out, 'bin');
  writeFiles(bin, { '.keep': '' });
  for (const program of ['bash', 'sh', 'env', 'git', 'tmux', 'stty', 'cat', 'touch', 'ps', 'cp', 'rm', 'mkdir', 'mv'])
    symlinkSync(execFileSync('which', [program], { encoding: 'utf8' }).trim(), join(bin, program));
  project.env.PATH = bin;
  delete project.env.LAB_KEY;
  return { project, bin, config: () => readFileSync(config, 'utf8') };
}

/** Answers each question in turn, once it is the last line of the screen. */
async function answer(terminal: ReturnType<typeof inTerminal>, ...pairs: [question: RegExp, answer: string][]) {
  for (const [question, text] of pairs) {
    await expect.poll(() => terminal.screen().trimEnd()).toMatch(question);
    terminal.type(text);
    terminal.press('Enter');
  }
}

test('only what is there is offered, and a local model starts the chat and is kept', async (context) => {
  needs('tmux', context);
  const { project, bin, config } = await newcomer({
    script: { '/': [says('Hello from here.')] },
    server: { apiKey: undefined },
  });
  const data = [{ id: 'nomic-embed-text' }, { id: 'small' }, { id: 'coder' }];
  const servers = {
    OLLAMA: await startLocalServer({ 'GET /v1/models': { data } }, project.server.url),
    LMSTUDIO: await startLocalServer({ 'GET /v1/models': { data: [] } }),
    VLLM: await startLocalServer({ 'GET /v1/models': { page: 'Some other program' } }),
  };
  for (const [name, { url }] of Object.entries(servers)) project.env[`${name}_BASE_URL`] = url;
  writeFileSync(join(bin, 'claude'), '', { mode: 0o755 });

  const terminal = inTerminal(project, ['say hello']);
  await terminal.shows(/1 {2}Ollama, .* 2 models\n {2}2 {2}An API key.*\n {2}3 {2}The demo/);
  expect(terminal.screen()).toMatch(/Claude Code, first install its adapter: npm install.*\nLM Studio .* has no model/);
  expect(terminal.screen()).not.toMatch(/vLLM|llama-server|Codex/);
  await answer(terminal, [/none:$/, '9'], [/9\n.*none:$/, '1'], [/coder\n.*none:$/, '2'], [/\[y\/N]$/, 'y']);
  await terminal.shows('Hello from here.');
  expect(config()).toBe(`model = "ollama/coder"\n${MY_CONFIG}`);
});

test('a pasted key is used, and is neither shown nor stored', async (context) => {
  needs('tmux', context);
  const { project } = await newcomer({ script: { '/': [says('The key works.'), says('It still does.')] } });
  const terminal = inTerminal(project, ['say hello'], {
    env: [`ANTHROPIC_BASE_URL=${project.server.url}`, 'SHELL=/bin/zsh'],
  });
  await answer(terminal, [/none:$/, '1'], [/MISTRAL_API_KEY\)\n.*none:$/, '1'], [/press Enter:$/, KEY]);
  await terminal.shows('The key works.');
  await terminal.enter('/new');
  await terminal.enter('And again');
  await terminal.shows('It still does.');
  terminal.press('C-d');
  await terminal.shows(/exit 0\nrestored/);
  expect(terminal.screen()).toMatch(/~\/\.zshrc.*\n {2}export ANTHROPIC_API_KEY=/);
  expect(terminal.screen()).not.toContain(KEY);
  expect(spawnSync('grep', ['-r', KEY, project.out], { encoding: 'utf8' })).toMatchObject({ status: 1, stdout: '' });
});

test('in place of a chat, an installed agent drafts a plan and runs it', async (context) => {
  needs('tmux', context);
  const { project, config } = await newcomer({ plan: 'An older plan.' });
  const draft = { do: 'say', text: plan('true', '- [ ] make: Make it') } as const;
  addAgent(project, 'mine', { tasks: { root: [[draft]], make: [[run('touch made'), reports()]] } });
  const before = config();
  const terminal = inTerminal(project, []);
  await answer(
    terminal,
    [/1 {2}mine, which is installed[^]*none:$/, '1'],
    [/plans\? \[y\/N]$/, 'n'],
    [/--agent mine[^]*plan file to run:$/, 'Make it'],
    [/plan-2\.md.* Run it now\? \[y\/N]$/, 'y'],
  );
  await terminal.shows(/1 of 1 task done[^]*exit 0/);
  expect([project.has('made'), project.read('plan.md'), config()]).toEqual([true, 'An older plan.', before]);
});

test('`orchestrate` runs on the agent that is chosen, and keeps it for plans', async (context) => {
  needs('tmux', context);
  const { project, config } = await newcomer({ plan: plan('true', '- [ ] make: Make it') });
  addAgent(project, 'mine', { tasks: { make: [[run('touch made'), reports()]] } });
  const before = config();
  const terminal = inTerminal(project, ['orchestrate', 'plan.md']);
  await answer(terminal, [/none:$/, '1'], [/\[y\/N]$/, 'y']);
  await terminal.shows(/1 of 1 task done[^]*exit 0/);
  expect(config()).toBe(`${before}[orchestrate]\nagent = "mine"\n`);
});

test('with no terminal, with --json, or with nothing chosen, it is an error', async (context) => {
  needs('tmux', context);
  const { project } = await newcomer({ plan: plan('true', '- [ ] make: Make it') });
  const error = /No model is chosen, and no key is set[^]*exit 2/;
  expect(await project.run(['orchestrate', 'plan.md'])).toMatchObject({
    code: 2,
    stderr: expect.stringMatching(/^error: No model is chosen/),
  });
  await inTerminal(project, ['orchestrate', 'plan.md', '--json']).shows(error);
  const terminal = inTerminal(project, ['plan', 'Add invoices']);
  await answer(terminal, [/none:$/, 'q']);
  await terminal.shows(error);
});

test('stray commands reach no model, `mcp list` lists, and --help names every command', async () => {
  const project = await Project.create({ config: '[mcp.tracker]\ncommand = "sh"' });
  const stderrOf = async (...args: string[]) => (await project.run(args)).stderr;
  expect(await stderrOf('orchestate', 'plan.md', '--dry-run')).toContain('`myco orchestrate`');
  expect(await stderrOf('resum', '-p', 'Add the tests')).toContain('`myco resume`');
  expect(await stderrOf('--', 'login')).toContain('A chat needs a terminal');
  expect(await project.command('mcp', 'list')).toMatch(/^tracker +Its program, sh, is there/);
  expect(project.server.requests).toEqual([]);

  const help = await project.command('--help');
  const [, offered = ''] = /' '\*\) offered='(.*?) --/.exec(await project.command('completion', 'bash'))!;
  const listed = help.slice(help.indexOf('Start here:'), help.indexOf('Options:')).split(/[\s,]+/);
  expect(listed).toEqual(expect.arrayContaining(offered.split(' ')));
  expect(help.split('\n').length).toBeLessThan(55);
});
