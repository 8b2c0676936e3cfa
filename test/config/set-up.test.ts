import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { pendingTrust } from '../../src/commands/config.ts';
import { importSetUp } from '../../src/commands/import.ts';
import { setTrust } from '../../src/config/trust.ts';
import { describeGaps } from '../../src/session/set-up-notices.ts';
import { policyOf, rulingOn } from '../../src/tools/approval-policy.ts';
import { invocationOf } from '../../src/tools/toolbox.ts';
import { bash, call, edit, type Call } from '../support/replies.ts';
import { homeWith, hooksOf } from '../support/set-up.ts';

const json = JSON.stringify;
const SETTINGS = 'app/.claude/settings.json';
const TOKEN = 'tok-0123456789abcdef';
const view = (path: string) => edit({ command: 'view', path });
const create = (path: string) => edit({ command: 'create', path, file_text: '' });

function effectOn({ name, input }: Call, { config, locations, cwd }: ReturnType<typeof homeWith>) {
  const invocation = invocationOf({ type: 'tool_call', id: '1', name, arguments: json(input) } as never)!;
  return rulingOn(invocation, policyOf(config(), locations), { folder: cwd })?.effect ?? 'run';
}

test('deny and ask rules of every settings file apply with no trust', () => {
  const setUp = homeWith({
    '.claude/settings.json': json({ permissions: { deny: ['Bash(git push:*)', 'Read(~/notes/**)'] } }),
    [SETTINGS]: `\ufeff${json({ permissions: { deny: ['Read(.env)', 'Edit(/db/)', 'WebFetch(domain:a.example)'] } })}`,
    'app/.claude/settings.local.json': json({ permissions: { ask: ['Bash(npm publish *)', 'Write(//srv/**)'] } }),
  });
  const cases: [Call, string][] = [
    [bash('true && git push origin'), 'deny'],
    [bash('git status'), 'run'],
    [view(join(setUp.home, 'notes/a')), 'deny'],
    [view('deep/.env'), 'deny'],
    [create('db/a.sql'), 'deny'],
    [view('db/a.sql'), 'run'],
    [create('lib/db/a.sql'), 'run'],
    [call('browse', { url: 'https://a.example/' }), 'deny'],
    [bash('npm publish'), 'ask'],
    [create('/srv/a'), 'ask'],
  ];
  expect(cases.map(([each]) => [each, effectOn(each, setUp)])).toEqual(cases);
  expect(setUp.config().warnings).toEqual([]);
});

test.for([
  ['{"permissions": {"deny": ["Bash(make)",]}}', /not valid JSON/],
  [json({ permissions: { deny: 'Bash(make)' } }), /not a list/],
  [json({ permissions: { deny: ['Bash(make'] } }), /cannot tell/],
  [json({ hooks: { PreToolUse: [{ matcher: 'Bash', command: 'guard' }] } }), /not a list of matchers/],
] as const)('a guard that cannot be understood asks, and warns: %s', ([text, warning]) => {
  const setUp = homeWith({ [SETTINGS]: text });
  expect(effectOn(bash('make'), setUp)).toBe('ask');
  expect(setUp.config().warnings.join()).toMatch(warning);
});

test("Codex's rules forbid and prompt, and one that cannot be read asks", () => {
  const setUp = homeWith({
    '.codex/rules/default.rules': `# prefix_rule(pattern=["ls"], decision="forbidden")
prefix_rule(
  pattern = ["gh", ["pr", "repo"], "delete",],
  decision = "forbidden",
)
prefix_rule(pattern=['make'], decision='prompt')`,
  });
  const effects = ['gh repo delete x', 'gh pr view', 'make all', 'ls'].map((line) => effectOn(bash(line), setUp));
  expect(effects).toEqual(['deny', 'run', 'ask', 'run']);
  setUp.write({ 'app/.codex/rules/a.rules': 'prefix_rule(pattern=NAMES, decision="forbidden")' });
  expect(effectOn(bash('ls'), setUp)).toBe('ask');
});

test('allow rules, hooks and variables of a project wait for trust, which ends when they or their scripts change', () => {
  const hooks = hooksOf(['PreToolUse', '"$CLAUDE_PROJECT_DIR"/.claude/hooks/guard.sh >> log']);
  const setUp = homeWith({
    '.myco/config.toml': '[approvals]\nask = ["bash"]',
    [SETTINGS]: json({ permissions: { allow: ['Bash(make:*)'] }, env: { STAGE: 'dev', API_TOKEN: TOKEN }, hooks }),
    'app/.claude/hooks/guard.sh': '',
    'app/.claude/hooks/lib.py': '',
    'app/.mcp.json': json({ mcpServers: { a: { command: 'a' } } }),
  });
  const state = () => {
    const { setUp: loaded, toolEnv, settings } = setUp.config();
    return [effectOn(bash('make'), setUp), loaded.hooks.length, toolEnv.STAGE, Object.keys(settings.mcp)];
  };
  // Trust that an earlier version gave to the project's servers neither ends nor grows.
  setTrust(setUp.locations, setUp.config().guarded);
  expect(state()).toEqual(['ask', 0, undefined, ['a']]);
  expect(setUp.config().warnings).toEqual([expect.stringMatching(/guard nothing until you run `myco trust`/)]);
  expect(describeGaps(setUp.config().setUp)).toContain('/trust');
  const { settings, accept } = pendingTrust(setUp);
  expect(json(settings)).toMatch(/make:\*.*guard\.sh.*"STAGE":"dev","API_TOKEN":"…"/);
  accept();
  setUp.write({ 'app/log': 'A line.' });
  expect(state()).toEqual(['run', 1, 'dev', ['a']]);
  setUp.write({ 'app/.claude/hooks/lib.py': 'changed' });
  expect(state()).toEqual(['run', 0, 'dev', ['a']]);
});

test("the user's MCP servers and hooks wait for one consent, which --write gives as it copies the model", async () => {
  const setUp = homeWith({
    '.myco/config.toml': '# Mine.\n[mcp.same]\ncommand = "of-myco"\n',
    '.claude/settings.json': json({ model: 'opus[1m]', hooks: hooksOf(['Stop', 'true']) }),
    '.codex/config.toml': `model_reasoning_effort = "high"
[mcp_servers.web]
url = "https://a.example/mcp?token=${TOKEN}"
bearer_token_env_var = "WEB"`,
    [SETTINGS]: json({ disableAllHooks: true, env: { A: '1' } }),
  });
  const here = { mcpServers: { here: { command: 'h' } }, disabledMcpServers: ['off'] };
  const projects = { [setUp.cwd]: here, '/other': { mcpServers: { other: { command: 'o' } } } };
  const mcpServers = { all: { type: 'stdio', command: 'a' }, same: { command: 's' }, off: { command: 'x' } };
  setUp.write({ '.claude.json': json({ mcpServers, projects }) });
  expect(json(pendingTrust(setUp).settings)).not.toContain(TOKEN);
  expect((await importSetUp({ ...setUp, write: false })).waiting.map(({ note }) => note)).toContain(
    'myco trust --user',
  );
  expect(Object.keys(setUp.config().settings.mcp)).toEqual(['same']);
  expect(setUp.config().setUp.hooks).toEqual([]);

  const report = await importSetUp({ ...setUp, write: true });
  expect(report.waiting).toEqual([{ what: 'variables: A', file: join(setUp.home, SETTINGS), note: 'myco trust' }]);
  const { settings, setUp: loaded } = setUp.config();
  expect(Object.keys(settings.mcp).toSorted()).toEqual(['all', 'here', 'same', 'web']);
  expect(settings).toMatchObject({
    model: 'opus',
    effort: 'high',
    mcp: { same: { command: 'of-myco' }, web: { headers: { Authorization: 'Bearer ${WEB}' } } },
  });
  expect(loaded.hooks).toHaveLength(1);
  expect(readFileSync(join(setUp.home, '.myco/config.toml'), 'utf8')).toContain('# Mine.');
  expect((await importSetUp({ ...setUp, write: true })).written).toEqual([]);
});

test('import names a hook that cannot work on this machine', async () => {
  const twice = ['lint', 'format'].map((program) => ({ command: `${program} $CLAUDE_FILE_PATHS` }));
  const hooks = { ...hooksOf(['PreToolUse', 'bash /Users/other/guard.sh']), PostToolUse: [{ hooks: twice }] };
  const { cwd, env } = homeWith({ [SETTINGS]: json({ hooks }) });
  expect((await importSetUp({ cwd, env })).leftOver.map(({ note }) => note)).toEqual([
    expect.stringContaining('/Users/other/guard.sh, which does not exist'),
    expect.stringContaining('$CLAUDE_FILE_PATHS, which is not set'),
  ]);
});

test('import names plugins, styles, modes and whatever else is left over', async () => {
  const hooks = { PreToolUse: [{ hooks: [{ type: 'prompt', prompt: 'Safe?' }] }], PermissionRequest: [] };
  const others = { enabledPlugins: {}, statusLine: {}, brandNew: 1, env: { ANTHROPIC_AUTH_TOKEN: TOKEN } };
  const setUp = homeWith({
    [SETTINGS]: json({ $schema: '', permissions: { defaultMode: 'plan' }, hooks, ...others }),
    'app/.claude/output-styles/terse.md': '',
    'app/.claude/commands/ship.md': '---\nallowed-tools: Bash(git:*)\n---\nShip.',
    'app/.claude/agents/tester.md': '---\ndescription: Tests.\nhooks:\n  Stop: []\n---\nTest.',
    '.codex/config.toml': 'approval_policy = "never"',
    '.codex/hooks.json': '{}',
  });
  const report = await importSetUp({ ...setUp, write: false });
  expect(report.leftOver.map(({ what }) => what)).toEqual([
    'approval_policy',
    'hooks',
    'permissions.defaultMode',
    'hooks.PreToolUse',
    'hooks.PermissionRequest',
    'env.ANTHROPIC_AUTH_TOKEN',
    'enabledPlugins',
    'statusLine',
    'brandNew',
    'output styles',
    '`allowed-tools` in commands: /ship',
    expect.stringContaining('tester.md: myco does not enforce `hooks`'),
  ]);
  expect(json(report)).not.toContain(TOKEN);
  expect(setUp.config().warnings).toHaveLength(3);
});
