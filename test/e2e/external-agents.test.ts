import { expect, test } from 'vitest';
import { reports, run, type AgentStep } from '../support/acp-agent/index.ts';
import { addAgent, ON_AGENT, projectWithAgent } from '../support/acp-agent/project.ts';
import { mark } from '../support/marks.ts';
import { needs } from '../support/processes.ts';
import { plan, until } from '../support/project.ts';
import { does } from '../support/replies.ts';
import { inTerminal } from '../support/terminal.ts';

const GATE = 'test ! -e broken && ! grep -q "^<<<<<<<" shared.txt';
const say = (text: string): AgentStep => ({ do: 'say', text });
const HANG: AgentStep = { do: 'hang' };
const tasksNamed = (...ids: string[]) => ids.map((id) => `- [ ] ${id}: Do ${id}`);

test('a plan lands through a failed gate, a conflict, a steer, a usage limit and a kill of the agent', async (context) => {
  needs('tmux', context);
  const clashes = (name: string, other: string) => [
    [run(`echo ${name} >> shared.txt; touch "$OUT/${name}"; ${until(other)}`), reports()],
    [run(String.raw`sed -i.bak '/^[<=>]\{7\}/d' shared.txt; rm shared.txt.bak`), reports()],
  ];
  const { project, agent } = await projectWithAgent({
    files: { 'shared.txt': 'start\n' },
    plan: plan(GATE, ...tasksNamed('left', 'right', 'steered', 'killed', 'gated'), '  - after: steered, killed'),
    traits: { steers: true },
    settings: `[agents.codex]\nenv = { CODEX_API_KEY = "key-5e0c9a71b2d4" }`,
    tasks: {
      left: clashes('left', 'right'),
      right: clashes('right', 'left'),
      steered: [
        [
          { do: 'junk' },
          say('Pondering key-5e0c'),
          say('9a71b2d4.'),
          HANG,
          { do: 'write', path: 'tabs', text: '\t' },
          reports('Tabs.'),
        ],
      ],
      killed: [
        [run('echo once >> killed'), { do: 'spend', usd: 1 }, { do: 'die' }],
        [{ do: 'spend', usd: 0.5 }, reports()],
      ],
      gated: [
        [run('touch broken gated'), reports()],
        [{ do: 'limit', how: 'error', seconds: 1 }],
        [run('rm broken'), reports()],
      ],
    },
  });
  const running = project.orchestrate(...ON_AGENT, '-j', '5');
  await expect.poll(() => agent.prompts('steered')).toHaveLength(1);
  await inTerminal(project, ['attach', 'steered']).shows('Pondering [redacted key].');
  await project.command('steer', 'steered', 'Use tabs.');

  const { code, result, stderr } = await running;
  expect([code, project.merged().toSorted()]).toEqual([0, ['gated', 'killed', 'left', 'right', 'steered']]);
  expect(stderr).not.toMatch(/weather_update|Loading plugins|unasked|Error handling/);
  expect(project.read('shared.txt').split('\n').toSorted()).toEqual(['', 'left', 'right', 'start']);
  expect([agent.timesTold('steered', 'Use tabs.'), agent.prompts('steered').length]).toEqual([1, 1]);
  expect([project.read('killed'), agent.journal('killed', 'new', 'load').map(({ event }) => event)]).toEqual([
    'once\n',
    ['new', 'load'],
  ]);
  expect(agent.prompts('killed')[1]).toContain('You were cut off');
  const [, limited, renewed] = agent.journal('gated', 'prompt');
  expect(renewed!.text).toContain(GATE);
  expect(renewed!.time! - limited!.time!).toBeGreaterThanOrEqual(1000);
  expect([result.usage.outputTokens > 0, agent.processes(), project.server.requests]).toEqual([true, [], []]);

  const logs = await project.command('logs', 'steered');
  expect(logs).toMatch(/Do steered[^]*Use tabs\.[^]*calls str_replace/);
  expect(await project.command('logs', 'steered', '--json')).toContain('"diffs":[{"path":"tabs","change":"created"');
  expect(await project.command('logs', 'killed')).not.toContain('replayed history');
  expect(await project.command('tree')).toMatch(/killed +done.*\$1\.50/);
  expect(await project.command('why', 'tabs:1')).toMatch(/steered[^]*Tabs\./);
  expect(await project.command('report')).toContain('Do gated');
});

test('an agent that cannot be steered gets mail once, between its calls or at once; a pause or cancel ends it', async () => {
  const { project, agent } = await projectWithAgent({
    plan: plan('true', ...tasksNamed('a')),
    tasks: {
      a: [
        [run(`${mark('first')}; ${until('go')}; touch "$OUT/finished"`), HANG],
        [run(`${mark('second')}; sleep 600`)],
        [run(`${mark('third')}; ${until('pause')}`), HANG],
        [run(`${mark('fourth')}; sleep 600`)],
      ],
    },
  });
  const running = project.orchestrate(...ON_AGENT);
  await project.marked('first');
  await project.command('steer', 'a', 'Use tabs.');
  project.write({ '../go': '' });
  const second = await project.marked('second');
  expect(project.has('../finished')).toBe(true);

  await project.command('steer', 'a', '--interrupt', 'Stop sleeping.');
  await project.marked('third');
  expect(second.isRunning()).toBe(false);

  await project.command('pause', 'a');
  project.write({ '../pause': '' });
  await project.reaches({ '/a': 'paused' });
  await expect.poll(() => agent.processes()).toEqual([]);
  await project.command('unpause', 'a');
  await project.marked('fourth');
  await project.command('cancel', 'a');
  expect([agent.processes(), (await running).statuses]).toEqual([[], { a: 'cancelled' }]);
  expect(['Do a', 'Use tabs.', 'Stop sleeping.'].map((words) => agent.timesTold('a', words))).toEqual([1, 1, 1]);
});

test('a plan mixes kinds of worker, one agent reviews another, and no gate runs beside a daemon', async () => {
  const ticks = `(while :; do echo >> "$OUT/ticks"; sleep 0.01; done) >/dev/null 2>&1 & ${until('ticks')}`;
  const { project, agent } = await projectWithAgent({
    plan: [
      `---\nverify: 'rm -f "$OUT/ticks"; sleep 0.1; test ! -e "$OUT/ticks"'\n---`,
      '- [ ] own: Do own\n- [ ] a: Do a\n  - after: own\n  - model: agent/mine\n  - review: agent/critic\n',
    ].join('\n'),
    script: { '/own': [does('touch own')] },
    traits: { lacksMcp: true, lacksLoad: true },
    tasks: {
      a: [
        [run(`touch a; ${ticks}`), say('I made a.')],
        [say('It stands.')],
        [run('echo better > a'), say('I mended a.')],
      ],
    },
  });
  const write: AgentStep = { do: 'write', path: 'meddled', text: '', asks: true };
  const critic = addAgent(project, 'critic', {
    tasks: { '*': [[write, reports('It is empty.', 'failed')], [reports()]] },
  });
  const { code, stderr } = await project.orchestrate();
  expect([code, project.git('ls-files'), project.read('a')], stderr).toEqual([0, 'README.md\na\nown', 'better\n']);
  // With no session to reload, it is told all again.
  expect(agent.prompts('a')[2]).toMatch(/Do a[^]*Said: I made a\.[^]*It is empty\./);
  expect(critic.journal('a', 'permission').map(({ text }) => text)).toEqual(['reject_once']);
});

test('an agent drafts a plan, and may change nothing', async () => {
  const draft = plan('true', ...tasksNamed('one', 'two'));
  const { project, agent } = await projectWithAgent({
    git: false,
    sandbox: '',
    tasks: { root: [[{ do: 'write', path: 'asked', text: '', asks: true }, run('touch unasked'), say(draft)]] },
  });
  expect(await project.command('plan', 'Add invoices', '--agent', 'mine', '-o', 'new.md')).toContain('2 tasks');
  expect([agent.journal('root', 'permission')[0]?.text, project.has('asked'), project.has('unasked')]).toEqual([
    'reject_once',
    false,
    false,
  ]);
});

test('requests for permission pass the approval rules, the one queue and the hooks', async () => {
  const { project, agent } = await projectWithAgent({
    config: `[approvals]\nask = ["bash"]\nallowed_commands = ["ls"]\nunattended = "wait"
[[hooks.before_tool]]\ntools = ["bash"]\ncommand = "if grep -q hooked; then echo Not  that. >&2; exit 2; fi"`,
    plan: plan('true', ...tasksNamed('a')),
    tasks: {
      a: [
        [
          ...['ls', 'touch allowed', 'touch denied', 'ls hooked'].map((command) => run(command, true)),
          { do: 'write', path: '../outside', text: '', asks: true },
          { do: 'tool', name: 'read_mail', input: {} },
          reports(),
        ],
      ],
    },
  });
  const running = project.orchestrate(...ON_AGENT);
  const asked = async () => (await project.reaches({ '/a': 'await-approval' })).approvals;
  await expect.poll(asked).toMatchObject([{ tool: 'bash', input: { command: 'touch allowed' } }]);
  await project.command('approve', '--all');
  await expect.poll(asked).toMatchObject([{ input: { command: 'touch denied' } }]);
  await project.command('deny', '2', '--reason', 'Not on a Friday.');
  expect([(await running).code, project.git('ls-files')]).toEqual([0, 'README.md\nallowed']);
  const choices = agent.journal('a', 'permission').map(({ text }) => text);
  expect(choices).toEqual(['allow_once', 'allow_once', 'reject_once', 'reject_once', 'reject_once']);
  const reasons = ['Not on a Friday.', 'Not that.', 'outside your folder'];
  expect(reasons.map((words) => agent.timesTold('a', words))).toEqual([1, 1, 1]);
});
