import { join } from 'node:path';
import { expect, test } from 'vitest';
import { locate } from '../../src/config/locations.ts';
import { loadRoles } from '../../src/context/role-files.ts';
import { BASH, BASIC_TOOLS, EDIT, LOOKUP_TOOLS, JOB, DELEGATION_TOOLS } from '../../src/context/roles.ts';
import { modelOfFamily } from '../../src/models/catalogue.ts';
import { scratch, type Files } from '../support/scratch.ts';

async function load(files: Files) {
  const folder = scratch({ 'repo/README.md': '', ...files });
  const warnings: string[] = [];
  const roles = await loadRoles(
    locate(join(folder, 'repo'), { HOME: folder, CLAUDE_CONFIG_DIR: join(folder, 'moved') }),
    () => false,
    (message) => warnings.push(message),
  );
  return { roles, warnings };
}

test('a role file gives a model, an effort, tools and a prompt', async () => {
  const file =
    '\ufeff---\r\nmodel: lab/small\r\neffort: low\r\ntools:\r\n  - bash\r\n  - send\r\n---\r\nWrite docs.\r\n';
  const { roles } = await load({ 'repo/.myco/agents/scribe.md': file });
  expect(roles.named('scribe')).toEqual({
    name: 'scribe',
    description: '',
    prompt: 'Write docs.',
    model: 'lab/small',
    effort: 'low',
    tools: [BASH, JOB, 'send', ...BASIC_TOOLS],
    readOnly: [],
    mcp: { allowed: [], denied: [] },
  });
});

test("roles are found where Claude Code's folder has been moved to", async () => {
  const { roles } = await load({ 'moved/agents/scribe.md': 'Write docs.' });
  expect(roles.named('scribe').prompt).toBe('Write docs.');
});

test("Claude Code's files load as they are, even where they are not valid YAML", async () => {
  const { roles, warnings } = await load({
    'repo/.claude/agents/team/x.md':
      '---\nname: auditor\ndescription: Use when: asked. Example: user: "hi"\ntools: Read, Grep, Glob, WebFetch, mcp__x__y\nmodel: sonnet\ncolor: red\n---\nAudit.',
    '.claude/agents/fixer.md': '---\nmodel: inherit\ndisallowedTools: Write, Edit\n---\nFix.',
  });
  expect(roles.named('auditor')).toMatchObject({
    description: 'Use when: asked. Example: user: "hi"',
    model: 'sonnet',
    tools: [...LOOKUP_TOOLS, BASH, EDIT, JOB, ...BASIC_TOOLS],
    mcp: { allowed: ['mcp__x__y'] },
    readOnly: [BASH, EDIT, JOB],
  });
  expect(roles.named('fixer')).toMatchObject({
    model: undefined,
    tools: [BASH, JOB, ...LOOKUP_TOOLS, ...DELEGATION_TOOLS, EDIT, ...BASIC_TOOLS],
    readOnly: [EDIT],
  });
  expect(warnings).toEqual([]);
});

test("the project's role wins over the user's, and a broken file is only a warning", async () => {
  const { roles, warnings } = await load({
    '.myco/agents/worker.md': 'From the user.',
    '.myco/agents/mine.md': 'Mine.',
    'repo/.myco/agents/worker.md': 'From the project.',
    'repo/.myco/agents/bad.md': '---\neffort: huge\n---\n',
    'repo/.myco/agents/open.md': '---\ntools: Read\nNo end.',
  });
  expect([roles.named().prompt, roles.named('mine').prompt]).toEqual(['From the project.', 'Mine.']);
  expect(warnings).toEqual([expect.stringMatching(/bad\.md.*effort/), expect.stringMatching(/open\.md.*never closed/)]);
  expect(() => roles.named('bad')).toThrow('The roles are worker, explorer, reviewer, mine');
});

test('a family name means something only beside a Claude model', () => {
  expect(modelOfFamily('haiku', 'lab/claude-opus-5')).toBe('lab/claude-haiku-5-5');
  expect(modelOfFamily('haiku', 'openai/gpt-6-luna')).toBeUndefined();
  expect(modelOfFamily('xai/grok-4.7', 'lab/claude-opus-5')).toBe('xai/grok-4.7');
});

test('a tool that cannot be granted as written is a warning', async () => {
  const { roles, warnings } = await load({ 'repo/.claude/agents/a.md': '---\ntools: Bash(git diff:*), bsh\n---\n' });
  expect(roles.named('a')).toMatchObject({ tools: [BASH, JOB, ...BASIC_TOOLS], readOnly: [BASH, JOB] });
  expect(warnings).toEqual([expect.stringContaining('Bash(git diff:*)'), expect.stringContaining('no tool "bsh"')]);
});

test.each([
  ['"disallowedTools": [Bash]'],
  ['  disallowedTools: Bash\n  model: x'],
  ['{ disallowedTools: Bash }'],
  ['no: &no [Bash]\ndisallowedTools: *no'],
  ['description: Use when: asked\ndisallowedTools:\n  - "Bash"'],
  ['disallowedTools: ["Write, Bash"]'],
])('the restriction in %j holds', async (header) => {
  const { roles, warnings } = await load({ 'repo/.myco/agents/a.md': `---\n${header}\n---\n` });
  expect(roles.named('a').readOnly).toContain(BASH);
  expect(warnings).toEqual([]);
});

test.each([
  ['disallowedTools: ["Bash", "Write', /not used.*not valid YAML/],
  ['description: Use when: asked\n  disallowedTools: Bash', /not used.*near `disallowedTools`/],
  ['disallowedTools: Bash\ndisallowedTools: Write', /not used.*twice/],
  [`a: &a [x]\nb: &b [${'*a,'.repeat(20)}]\nc: &c [${'*b,'.repeat(20)}]\ntools: *c`, /not used.*not valid YAML/],
  [`x: ${'['.repeat(100)}`, /nested too deeply/],
  ['disallowed-tools: Bash', /Did you mean `disallowedTools`/],
  ['tools:', /`tools` has no value/],
  ['disallowedTools: Bash(rm:*)', /cannot withhold Bash\(rm:\*\)/],
  ['permissionMode: plan', /does not enforce `permissionMode`/],
])('the restriction in %j is not lost silently', async (header, warning) => {
  const { warnings } = await load({ 'repo/.myco/agents/a.md': `---\n${header}\n---\n` });
  expect(warnings).toEqual([expect.stringMatching(warning)]);
});

test('a folder gives a limited number of roles', async () => {
  const files = Array.from({ length: 501 }, (_, index) => [`repo/.myco/agents/r${index}.md`, 'Work.']);
  const { warnings } = await load(Object.fromEntries(files));
  expect(warnings).toEqual([expect.stringMatching(/has 501 roles\. Only the first 500/)]);
});
