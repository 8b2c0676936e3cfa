import { expect, test } from 'vitest';
import { checkDraft } from '../../src/orchestrator/check-draft.ts';
import { ONLY_TASKS } from '../../src/plan/agent-names.ts';
import { parsePlan } from '../../src/plan/parse.ts';

const AGENTS = ['claude', 'codex', 'mine'];
const parse = (text: string, agents: readonly string[] = AGENTS) =>
  parsePlan('plan.md', Buffer.from(text), undefined, agents);
const withLine = (line: string) => parse(`- [ ] api: Add it\r\n  - ${line}\r\n`);

test.each([
  ['agent: codex', { agent: 'codex' }],
  ['agent: `mine`', { agent: 'mine' }],
  ['agent: agent/claude/opus', { agent: 'agent/claude/opus' }],
  ['review: claude', { review: 'agent/claude' }],
  ['review: agent/mine', { review: 'agent/mine' }],
  ['escalate: codex, agent/claude', { escalate: ['codex', 'agent/claude'] }],
])('"%s" is a field', (line, fields) => {
  expect(withLine(line)).toMatchObject({ tasks: [{ ...fields, body: '' }], warnings: [] });
});

test.each([
  ['agent: backend-dev', /no external agent called "backend-dev".*claude, codex, mine.*\[agents\.NAME\]/],
  ['Agent: use the reviewer', /no external agent called "use the reviewer"/],
  ['agent: cladue', /Was "claude" meant\?/],
  ['review: the docs', /^$/],
])('"%s" stays text', (line, warning) => {
  const { tasks, warnings } = withLine(line);
  expect(tasks).toMatchObject([{ agent: undefined, review: undefined, body: `- ${line}` }]);
  expect(warnings.map(({ message }) => message).join('\n')).toMatch(warning);
});

test.each(['agent: build', 'agent:\n  name: x', 'agent: [a, b]\nagent: c'])(
  'front matter with "%s" is ignored',
  (yaml) => {
    const { settings, warnings } = parse(`---\n${yaml}\n---\n- [ ] Add it\n`);
    expect(settings).toEqual({});
    expect(warnings[0]).toMatchObject({ line: 2, message: expect.stringContaining('"agent" is ignored') });
  },
);

test('the ids and boxes of a plan do not depend on which agents are known', () => {
  const text = '---\nagent: mine\nreview: mine\n---\n- [ ] Add it\n  - agent: mine\n- [ ] Test it\n  - review: mine\n';
  const [known, unknown] = [parse(text), parse(text, ONLY_TASKS)];
  expect(known.settings).toEqual({ agent: 'mine', review: 'agent/mine' });
  expect(known.tasks).toMatchObject([{ agent: 'mine' }, { review: 'agent/mine' }]);
  expect(known.tasks).toMatchObject(unknown.tasks.map(({ id, marks }) => ({ id, marks })));
});

test('a draft keeps the agents of the original', () => {
  const original = parse(
    '---\nagent: mine\n---\n- [ ] api: Add it\n  - agent: claude\n  - model: opus\n  - review: mine\n',
  );
  expect(checkDraft('- [ ] api: Add it', original, AGENTS).plan).toMatchObject({
    settings: { agent: 'mine' },
    tasks: [{ agent: 'claude', model: 'opus', review: 'agent/mine' }],
  });
});
