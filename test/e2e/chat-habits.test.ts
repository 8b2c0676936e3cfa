import { join } from 'node:path';
import sharp from 'sharp';
import { beforeEach, expect, test } from 'vitest';
import { REPOSITORY } from '../support/build.ts';
import { needs } from '../support/processes.ts';
import { plan, Project } from '../support/project.ts';
import { bash, calls, does, held, PIXEL, report, says } from '../support/replies.ts';
import { writeFiles } from '../support/scratch.ts';
import { inTerminal } from '../support/terminal.ts';

beforeEach((context) => needs('tmux', context));

const counting = { respond: ({ index }: { index: number }) => says(`Answer ${index + 1}.`) };
const paste = (text: string) => `\x1b[200~${text}\x1b[201~`;

test('the editor keeps tabs, searches history, lends itself out, takes images, and takes a message back', async () => {
  const [slow, slower] = [held(says('Slow.')), held(says('Slower.'))];
  const project = await Project.create({
    script: { '/': [says('One.'), says('Two.'), says('Three.'), slow.step, slower.step, says('Last.')] },
  });
  const blank = { width: 2880, height: 1800, channels: 3, background: 'white' } as const;
  writeFiles(project.out, {
    'big shot.png': await sharp({ create: blank }).png().toBuffer(),
    'pixel.png': PIXEL,
    'bin/osascript': '#!/bin/sh\nexit 1',
    'bin/wl-paste': '#!/bin/sh\ncat "$OUT/pixel.png"',
    'bin/editor': `#!/bin/sh
      trap 'echo Survived' INT; echo Editing
      until read -r line; do :; done
      # Saves as some editors do: with a byte order mark, and CRLF.
      text=$(cat "$1"); printf '\\357\\273\\277%s\\r\\n%s\\r\\n' "$text" "$line" > "$1"`,
  });
  const env = [`PATH=${project.out}/bin:${project.env.PATH}`, 'VISUAL=true; editor'];
  const { enter, type, press, shows, screen } = inTerminal(project, [], { env });
  await shows('/help for commands');
  type(paste('all:\r\tcc a.c'));
  press('Enter');
  await shows('One.');
  press('C-r');
  await shows('Search history');
  type('cc');
  press('Enter');
  await expect.poll(screen).not.toContain('Search history');
  press('C-x', 'C-e');
  await shows('Editing');
  press('C-c');
  await shows('Survived');
  type('from outside\r');
  await shows(/cc a\.c *\n +from outside/);
  press('Enter');
  await shows('Two.');
  type(paste(`${project.out}/big\\ shot.png`));
  press('C-v');
  await shows(/@"/);
  press('Enter');
  await shows('Three.');
  const [first, second, third] = project.requests('/');
  expect([first!.news, second!.news]).toEqual(['all:\n\tcc a.c', 'all:\n\tcc a.c\nfrom outside']);
  expect(third!.news).toMatch(/clipboard-\d\.png">\nThe image follows[^]*2880x1800/);

  await enter('Go.');
  await project.request('/', 3);
  await enter('Never mind this.');
  await shows('unread: Never mind this.');
  press('Up');
  await shows(/^› Never mind this\./m);
  press('C-u');
  await enter('But mind this.');
  await shows('unread: But mind this.');
  slow.release();
  await shows(/Slow\.\n+› But mind this\./);
  press('Up');
  await shows('too late');
  slower.release();
  await shows('Slower.');
  press('C-u', 'BTab');
  await shows('no modes');
  await enter('/quit');
  await shows('exit 0\nrestored');
  expect(await project.command('-c', '-p', 'Again.')).toContain('Last.');
  expect(project.requests('/')[5]!.text).toMatch(/^all:(?![^]*Never mind)/);
});

test('commands answer as in other agents, and give way to a skill of the same name', async () => {
  const server = join(REPOSITORY, 'node_modules/@modelcontextprotocol/server-everything/dist/index.js');
  const atClear = (command: string) => [{ matcher: 'clear', hooks: [{ type: 'command', command }] }];
  const project = await Project.create({
    files: {
      '.mcp.json': JSON.stringify({
        mcpServers: { ref: { command: 'node', args: [server] }, gone: { command: 'no-such' } },
      }),
      '.claude/skills/usage/SKILL.md': 'Explain how it is used.',
      '.claude/settings.json': JSON.stringify({
        permissions: { deny: ['Read(private/**)'] },
        hooks: { SessionStart: atClear('echo After a clear.'), SessionEnd: atClear('touch cleared') },
      }),
      '.claude/commands/peek.md': 'Look at @private/pay.txt',
      'private/pay.txt': 'The payroll.',
    },
    server: counting,
  });
  const { enter, press, shows, tmux } = inTerminal(project, ['/usage'], { env: ['SSH_CONNECTION=yes'] });
  await shows('Answer 1.');
  expect(project.requests('/')[0]!.text).toContain('Explain how it is used.');
  tmux('set', '-g', 'set-clipboard', 'on');
  const answers: [string, RegExp][] = [
    ['?', /Search earlier messages/],
    ['/status', /Model +lab\/[^]*MCP +2 untrusted/],
    ['/hooks', /SessionEnd +clear +waits for \/trust: touch cleared/],
    ['/cost', /Cache hits/],
    ['/context', /Built-in tools +\d/],
    ['/mcp', /ref +untrusted/],
    ['/rewind', /no checkpoints/],
    ['/contxet', /Did you mean \/context\?/],
    ['/copy', /Asked the terminal/],
    ['/export out.md', /Wrote out\.md/],
    ['/export README.md', /never overwritten/],
    ['/trust', /\? \.mcp\.json\n +- server ref: node\s[^]*Trust them\?/],
  ];
  for (const [typed, answer] of answers) {
    await enter(typed);
    await shows(answer);
  }
  expect(tmux('show-buffer')).toBe('Answer 1.');
  expect(project.read('out.md')).toMatch(/## You\n\n\/usage[^]*## Agent\n\nAnswer 1\./);
  press('Down', 'Enter');
  await shows('apply to this chat');
  await enter('/mcp');
  await shows(/ref +connected\n +\d+ tools: echo[^]*gone +failed/);
  await enter('/init');
  await shows('Answer 2.');
  const { text, body } = project.requests('/')[1]!;
  expect(text).toMatch(/Explain how[^]*Write AGENTS\.md/);
  expect(JSON.stringify(body)).toContain('mcp__ref__echo');
  await enter('/clear');
  await shows('── Session');
  await enter('/peek');
  await shows('Answer 3.');
  const afresh = JSON.stringify(project.requests('/')[2]!.body);
  expect(afresh).not.toMatch(/AGENTS\.md at the top|The payroll/);
  expect([afresh.includes('After a clear.'), project.has('cleared')]).toEqual([true, true]);
  await enter('See @private/pay.txt');
  await shows('cannot be attached: it matches `Read(private/**)`');
  expect((await project.run(['-p', 'See @private/pay.txt'])).stderr).toContain('cannot be attached');
});

test('/review starts an agent that can only read, and /plan drafts a plan and runs it', async () => {
  const draft = plan('true *a* b', '- [ ] a: Add the walrus');
  const project = await Project.create({
    script: {
      '/review': [calls(bash('git diff HEAD'), bash('touch sneaky')), calls(report('Line 1 is wrong.'))],
      '/': [says(draft)],
      '/plan/a': [does('touch walrus')],
    },
  });
  project.write({ 'README.md': 'Changed.\n' });
  const { enter, press, shows } = inTerminal(project, []);
  await enter('/review');
  await shows('Line 1 is wrong.');
  expect(project.requests('/review')[1]!.results).toMatchObject([
    { text: expect.stringContaining('+Changed.') },
    { text: expect.stringContaining('read-only') },
  ]);
  project.commit({ 'README.md': 'Changed.\n' });
  await enter('/plan Get a walrus');
  await shows(/true \*a\* b[^]*Add the walrus[^]*Saved as plan-get-a-walrus\.md[^]*Run it now\?/);
  // The root has made no request, so all that it has used is the draft's.
  expect(project.requests('/')).toHaveLength(1);
  expect((await project.tree()).agents[0]!.usage.outputTokens).toBeGreaterThan(0);
  press('Down', 'Enter');
  await shows('/plan is done');
  expect(project.has('walrus')).toBe(true);
});

test('/cost tells models apart, and a draft uses up the budget', async () => {
  const draft = { ...says(plan('true', '- [ ] a: A')), usage: { input: 0, output: 1_000_000 } };
  const project = await Project.create({
    server: { respond: ({ index }) => (index < 2 ? counting.respond({ index }) : draft) },
  });
  const { enter, press, shows } = inTerminal(project, ['-m', 'haiku', '--budget', '5', 'One.']);
  await shows('Answer 1.');
  await project.reaches({ '/': 'done' });
  await enter('/model sonnet');
  await shows('now lab/claude-sonnet');
  await enter('Two.');
  await shows('Answer 2.');
  await enter('/plan Spend');
  await shows('Run it now?');
  press('Enter');
  await enter('/plan More');
  await shows("The chat's budget is spent.");
  expect(project.server.requests.map(({ model }) => model.split('-')[1])).toEqual(['haiku', 'sonnet', 'sonnet']);
  await enter('/cost');
  await shows(/^\/ +lab\/claude-sonnet\S+ +1\.00M .*\n\/ +lab\/claude-haiku/m);
});

test('the MCP servers that fail are named in one warning, which neither /clear nor resuming repeats', async () => {
  const config = ['a', 'b', 'c'].map((name) => `[mcp.${name}]\ncommand = "no-such-${name}"`).join('\n');
  const project = await Project.create({ config, server: counting });
  const { stderr } = await project.run(['-p', 'One.']);
  expect(stderr).toContain('no-such-c');
  const { enter, shows, screen } = inTerminal(project, ['-c']);
  await shows('Answer 1.');
  await enter('/clear');
  await shows('── Session');
  await enter('Two.');
  await shows('Answer 2.');
  expect(screen().match(/.*left out.*/g)).toEqual([
    expect.stringMatching(/3 MCP servers .*: a, b, c\. \/mcp says why/),
  ]);
});

test('a chosen model is kept for chats alone, and resuming opens what was used last', async () => {
  const project = await Project.create({ server: counting });
  const chat = async (args: string[], ...steps: [string, string][]) => {
    const { enter, press, shows } = inTerminal(project, args);
    if (args[0] === '-r')
      await shows('Resume which')
        .then(() => press('Enter'))
        .then(() => shows('── Session'));
    for (const [typed, answer] of steps) await enter(typed).then(() => shows(answer));
    await project.reaches({ '/': 'done' });
    await enter('/quit');
    await shows('exit 0');
  };
  await chat([], ['/model opus', 'now lab/claude-opus-5-6'], ['First.', 'Answer 1.']);
  await project.prompt('One-shot.');
  await chat(['-c'], ['Second.', 'Answer 3.']);
  await chat(['resume'], ['Third.', 'Answer 4.']);
  await chat(['-r'], ['Fourth.', 'Answer 5.']);
  await chat([], ['New.', 'Answer 6.']);
  await project.prompt('Short.', '-m', 'haiku');
  const { requests } = project.server;
  expect(requests[4]!.text).toBe('First.\nSecond.\nThird.\nFourth.');
  expect([1, 5, 6].map((index) => requests[index]!.model)).toEqual([
    'claude-sonnet-5-6',
    'claude-opus-5-6',
    'claude-haiku-5-5',
  ]);
  expect((await project.run(['-p', 'Hi.', '--output-format', 'json'])).stderr).toContain('With `--json`');
});
