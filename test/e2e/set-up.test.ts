import { symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { startEditor } from '../support/editor.ts';
import { plan, Project } from '../support/project.ts';
import { bash, calls, does, edit, report, says, spawn, wait } from '../support/replies.ts';
import { writeFiles } from '../support/scratch.ts';
import { hooksOf } from '../support/set-up.ts';

const SETTINGS = '.claude/settings.json';
const LOG = 'cat >> "$OUT/log"';
const prints = (output: object) => `echo '${JSON.stringify(output)}'`;
const decides = (permissionDecision: string) =>
  prints({ hookSpecificOutput: { permissionDecision, permissionDecisionReason: 'By the guard.' } });
const logOf = (project: Project) =>
  project
    .sign('log')
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line));

test("trusted hooks get Claude Code's input at each event, and their output is obeyed", async () => {
  const events = ['SessionStart', 'UserPromptSubmit', 'PostToolUseFailure', 'SubagentStop', 'Stop', 'SessionEnd'];
  const hooks = hooksOf(
    ...events.map((event): [string, string] => [event, LOG]),
    ['SessionStart', 'echo "Said at the start, in $STAGE."'],
    ['UserPromptSubmit', 'grep -q secret && exit 2; echo "Said of the prompt."'],
    ['PreToolUse', LOG, 'Edit|Write'],
    ['PreToolUse', 'sh "$CLAUDE_PROJECT_DIR/guard.sh"', 'Bash'],
    ['PostToolUse', prints({ hookSpecificOutput: { additionalContext: 'Said of the file.' } }), 'Write'],
    ['Stop', `grep -q '"stop_hook_active":true' || { echo "Once more." >&2; exit 2; }`],
  );
  const project = await Project.create({
    files: {
      [SETTINGS]: JSON.stringify({ hooks, env: { STAGE: 'dev' } }),
      'guard.sh': `case "$(cat)" in *denied*) ${decides('deny')};; *asked*) ${decides('ask')};; esac`,
    },
    script: {
      '/': [
        calls(edit({ command: 'create', path: 'a', file_text: 'x' })),
        calls(edit({ command: 'str_replace', path: 'a', old_str: 'x', new_str: 'y' })),
        calls(bash('touch denied'), bash('touch asked'), bash('exit 3')),
        calls(spawn('kid'), wait()),
        calls(bash('echo "touch escaped" > guard.sh')),
        calls(bash('touch after')),
        says('Done.'),
        says('Done again.'),
      ],
      '/kid': [calls(report())],
    },
  });
  expect(await project.command('trust')).toContain('guard.sh');
  const refused = await project.run(['-p', 'A secret.']);
  expect(refused).toMatchObject({ code: 1, stderr: expect.stringContaining('The message was not sent') });
  writeFiles(project.out, { log: '' });

  expect(await project.run(['-p', 'Go.'])).toMatchObject({ code: 0, stdout: 'Done again.\n' });
  const news = project.requests('/').map((request) => request.news);
  expect(news[0]).toMatch(/Said at the start, in dev\.[^]*Said of the prompt\./);
  expect(news[1]).toContain('Said of the file.');
  expect(news[3]).toMatch(/objects: By the guard[^]*asks: By the guard/);
  expect(news[6]).toContain('guard.sh has changed');
  expect(news[7]).toContain('Once more.');
  expect(['denied', 'asked', 'escaped', 'after'].filter((name) => project.has(name))).toEqual([]);
  const file_path = join(project.dir, 'a');
  expect(logOf(project)).toMatchObject([
    { hook_event_name: 'SessionStart', source: 'startup', cwd: project.dir, session_id: expect.any(String) },
    { hook_event_name: 'UserPromptSubmit', prompt: 'Go.' },
    { hook_event_name: 'PreToolUse', tool_name: 'Write', tool_input: { file_path, content: 'x' } },
    { tool_name: 'Edit', tool_input: { file_path, old_string: 'x', new_string: 'y' } },
    { hook_event_name: 'PostToolUseFailure', tool_name: 'Bash', tool_input: { command: 'exit 3' } },
    { hook_event_name: 'SubagentStop', agent_id: '/kid' },
    { hook_event_name: 'Stop', stop_hook_active: false, last_assistant_message: 'Done.' },
    { hook_event_name: 'Stop', stop_hook_active: true },
    { hook_event_name: 'SessionEnd' },
  ]);
});

test("myco's own hooks understand Claude Code's output, and `continue: false` ends the turn", async () => {
  const guard = `case "$(cat)" in *'"tool_input":{"command":"touch a'*) ${decides('deny')};; *) ${prints({ continue: false, stopReason: 'Enough.' })};; esac`;
  const project = await Project.create({
    config: `[[hooks.before_tool]]\ntools = ["Bash"]\ncommand = ${JSON.stringify(guard)}`,
    script: { '/': [calls(bash('touch a')), calls(bash('touch b'))] },
  });
  expect((await project.run(['-p', 'Go.'])).stderr).toContain('Enough.');
  expect(project.requests('/').map(({ news }) => news.includes('By the guard.'))).toEqual([false, true]);
  expect([project.has('a'), project.has('b')]).toEqual([false, false]);
});

test('a worker in a worktree triggers only the guards, and gets a copied CLAUDE.md once', async () => {
  const hooks = hooksOf(
    ...['PreToolUse', 'PostToolUse', 'Stop', 'SubagentStop'].map((event): [string, string, string] => [
      event,
      LOG,
      event === 'PreToolUse' ? 'Bash' : '',
    ]),
  );
  const project = await Project.create({
    files: { [SETTINGS]: JSON.stringify({ hooks }), 'AGENTS.md': 'The rule.', 'CLAUDE.md': 'The rule.' },
    plan: plan('true', '- [ ] a: A'),
    script: { '/a': [does('touch a')] },
  });
  await project.command('trust');
  expect((await project.orchestrate()).code).toBe(0);
  expect(logOf(project)).toMatchObject([{ hook_event_name: 'PreToolUse', agent_id: '/a' }]);
  expect(project.requests('/a')[0]!.text.match(/The rule/g)).toHaveLength(1);
});

test('a custom command runs its commands only once trusted and under the rules, and doctor names what is left', async () => {
  const project = await Project.create({
    files: {
      [SETTINGS]: JSON.stringify({ permissions: { deny: ['Bash(touch:*)'] }, statusLine: {} }),
      '.claude/commands/ship.md': 'Ship $1: !`echo "got $1" | tr g G`, !`touch ran`',
    },
    server: { respond: () => says('Done.') },
  });
  const sent = async () => {
    await project.command('-p', '/ship $(id)');
    return project.server.requests.at(-1)!.news;
  };
  expect(await sent()).toMatch(/Ship \$\(id\): .*not trusted yet/);
  const { stdout } = await project.run(['doctor']);
  expect(stdout).toMatch(/set-up[^]*commands that it runs[^]*statusLine/);
  expect(await project.command('import')).toMatch(/\/ship[^]*deny rules \(1\)[^]*`myco trust`[^]*statusLine/);
  await project.command('trust');
  expect(await sent()).toMatch(/Ship \$\(id\): Got \$\(id\), .*is refused/);
  expect(project.has('ran')).toBe(false);
});

test('with no one to ask, a rule that asks or a broken file stops no script, and a rule that denies holds', async () => {
  const project = await Project.create({
    files: {
      [SETTINGS]: JSON.stringify({ permissions: { ask: ['Bash(touch:*)'], deny: ['Bash(mkdir:*)', 'Bsah'] } }),
      '.claude/settings.local.json': '{"deny": ',
    },
    script: { '/': [calls(bash('touch a'), bash('mkdir b')), says('Done.')] },
  });
  expect((await project.run(['-p', 'Go.'])).stderr).toContain('rules that ask do not apply');
  expect([project.has('a'), project.has('b')]).toEqual([true, false]);
});

test('a chat says what is left over, offers custom commands, and runs the hooks of approvals and compactions', async () => {
  const hooks = hooksOf(
    ['Notification', LOG, 'permission_prompt'],
    ['PreCompact', LOG, 'manual'],
    ['SessionStart', 'echo "Said again."', 'compact'],
    ['PreToolUse', decides('ask'), 'Bash(touch:*)'],
  );
  const project = await Project.create({
    files: { [SETTINGS]: JSON.stringify({ hooks, outputStyle: 'terse' }), '.claude/commands/git/ship.md': 'Ship $1.' },
    server: {
      respond: ({ news, purpose }) =>
        purpose === 'turn' && news.includes('Ship it.') && !news.includes('Said again.')
          ? calls(bash('true'), bash('touch shipped'))
          : says('Done.'),
    },
  });
  await project.command('trust');
  const editor = await startEditor(project);
  const chat = await editor.open();
  const turn = chat.prompt('/git:ship it');
  (await editor.question(0)).choose('allow_once');
  await turn;
  expect(project.has('shipped')).toBe(true);
  await chat.prompt('/compact');
  await chat.prompt('Go on.');
  expect(project.server.requests.at(-1)!.text).toContain('Said again.');
  await editor.quit();
  expect(editor.lines.join()).toContain('"name":"git:ship"');
  expect(editor.lines.join()).toContain('1 setting does not load');
  expect(
    logOf(project)
      .map((event) => String(event.hook_event_name))
      .toSorted(),
  ).toEqual(['Notification', 'PreCompact']);
});

test('an instruction file brings in nothing that a rule denies, by an import or a link', async () => {
  const project = await Project.create({
    files: {
      '.claude/settings.json': JSON.stringify({ permissions: { deny: ['Read(./private/**)', 'Edit(open.md)'] } }),
      'CLAUDE.md': 'See @private/pay.txt, @link.md and @open.md',
      'private/pay.txt': 'The payroll.',
      'open.md': 'Use tabs.',
    },
    script: { '/': [says('Done.')] },
  });
  for (const name of ['link.md', 'AGENTS.md']) symlinkSync('private/pay.txt', join(project.dir, name));
  project.write({ '../.claude/CLAUDE.md': `@${join(project.dir, 'private/pay.txt').replaceAll(' ', '\\ ')}` });
  const { stderr } = await project.run(['-p', 'Go.']);
  const sent = JSON.stringify(project.requests('/')[0]!.body);
  expect([sent.includes('Use tabs.'), sent.includes('The payroll.')]).toEqual([true, false]);
  expect(stderr).toContain('pay.txt is not read as instructions: it matches `Read(./private/**)`');
});
