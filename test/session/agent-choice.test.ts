/* Choosing an external agent, and what is checked before one starts. No agent is run. */
import { chmodSync } from 'node:fs';
import { join } from 'node:path';
import { beforeEach, expect, test, vi } from 'vitest';
import { refuseIfUnknownProvider } from '../../src/fleet/client/revisions.ts';
import { previewPlan, startPlan, startPrompt, type PlanOptions } from '../../src/index.ts';
import { jobsForMemory } from '../../src/limits/jobs-for-memory.ts';
import { modelChooser } from '../../src/orchestrator/resolve-plan.ts';
import type { SessionState } from '../../src/rollout/state.ts';
import { prepareForAgents, prepareForFleetAgents } from '../../src/session/external-agent-checks.ts';
import { usesOfPlan } from '../../src/session/model-uses.ts';
import { openUserPlan, resolveUserPlan } from '../../src/session/plan.ts';
import { Preflight } from '../../src/session/preflight.ts';
import { Project } from '../support/project.ts';
import { scratch, writeFiles } from '../support/scratch.ts';

beforeEach(() => {
  const containerMemory = vi.spyOn(process, 'constrainedMemory').mockReturnValue(3 * 1024 ** 3);
  return () => containerMemory.mockRestore();
});

const TASK = '- [ ] a: Do it\n';
const ADAPTERS = ['claude-agent-acp', 'codex-acp'];

/** A folder with a plan, on a machine that has no key and only `programs`. */
function machine({ plan = TASK, config = '', programs = ADAPTERS, files = {} } = {}) {
  const cwd = scratch();
  writeFiles(cwd, { 'plan.md': plan, 'home/config.toml': config, ...files });
  for (const name of programs) {
    writeFiles(cwd, { [`bin/${name}`]: '#!/bin/sh\nexit 1\n' });
    chmodSync(join(cwd, 'bin', name), 0o755);
  }
  return {
    plan: 'plan.md',
    cwd,
    again: true,
    env: { HOME: cwd, MYCO_HOME: join(cwd, 'home'), PATH: join(cwd, 'bin') },
  };
}

async function prepare(options: PlanOptions) {
  const { file, preflight } = openUserPlan(options);
  const plan = await resolveUserPlan(file, options, preflight, { chooseModel: modelChooser(preflight.model) });
  const notices: string[] = [];
  prepareForAgents(usesOfPlan(plan), preflight);
  preflight.sendNoticesTo((_level, message) => void notices.push(message));
  const { model } = preflight.sessionSettings;
  return { plan, model, jobs: preflight.config.settings.limits.concurrency, notices: notices.join('\n') };
}

test('the user is told of a key that an agent gets', async () => {
  const options = { ...machine(), agent: 'claude' };
  expect((await prepare(options)).notices).not.toContain('ANTHROPIC_API_KEY');
  const env = { ...options.env, ANTHROPIC_API_KEY: 'sk-ant-0123456789abcdef' };
  expect((await prepare({ ...options, env })).notices).toContain('Claude Code gets ANTHROPIC_API_KEY');
});

const CODEX_PLAN = `---\nagent: codex\n---\n${TASK}`;
const CLAUDE_CONFIG = 'model = "ollama/x"\n[orchestrate]\nagent = "claude"';

test.each([
  [{}, TASK, 'agent/claude'],
  [{}, CODEX_PLAN, 'agent/codex'],
  [{ agent: 'claude', model: 'opus' }, CODEX_PLAN, 'agent/claude/opus'],
  [{ model: 'ollama/y' }, CODEX_PLAN, 'ollama/y'],
])('flags win over front matter, which wins over the config: %j', async (flags, plan, model) => {
  expect(await prepare({ ...machine({ plan, config: CLAUDE_CONFIG }), ...flags, review: true })).toMatchObject({
    model,
    plan: { reviewModel: model, tasks: [{ model, reviewModel: model }] },
  });
});

test("a task's fields win over all, and a nested plan's agent is for its own tasks", async () => {
  const plan = `- [ ] a: A\n  - agent: claude\n  - model: opus\n  - review: codex\n  - escalate: codex
- [ ] b: B\n  - model: ollama/x\n- [ ] c: C\n  - plan: inner.md\n- [ ] d: D\n`;
  const { tasks } = (await prepare({ ...machine({ plan, files: { 'inner.md': CODEX_PLAN } }), agent: 'claude' })).plan;
  expect(tasks).toMatchObject([
    { model: 'agent/claude/opus', reviewModel: 'agent/codex', escalate: [{ model: 'agent/codex' }] },
    { model: 'ollama/x' },
    { subplan: { agent: 'codex', tasks: [{ model: 'agent/codex' }] } },
    { model: 'agent/claude' },
  ]);
});

test.each([{}, { check: true }, { overnight: true }])(
  'a missing adapter is refused with its command: %j',
  async (flags) => {
    await expect(startPlan({ ...machine({ plan: CODEX_PLAN, programs: [] }), ...flags })).rejects.toMatchObject({
      hint: expect.stringContaining('npm install -g @agentclientprotocol/codex-acp'),
    });
  },
);

test('tasks on other hosts need no program here, and take none of this memory', async () => {
  const options = machine({ plan: CODEX_PLAN, programs: [], config: '[hosts.far]\ncommand = ["false"]' });
  expect(await prepare({ ...options, hosts: ['far'] })).toMatchObject({ jobs: 8 });
  await expect(prepare({ ...options, hosts: ['far', 'local'] })).rejects.toThrow('needs codex-acp');
});

test.each(['agent: codex', 'review: codex', 'escalate: codex'])("a task's budget is refused with %s", async (field) => {
  const options = { ...machine({ plan: `${TASK}  - budget: 2\n  - ${field}\n` }), agent: 'claude' };
  for (const check of [false, true]) await expect(startPlan({ ...options, check })).rejects.toThrow('reports no cost');
});

test('a run says what is weaker with an agent, and lowers only the default number of jobs', async () => {
  const options = { ...machine({ config: '[approvals]\nask = ["bash"]' }), agent: 'claude' };
  const { jobs, notices } = await prepare({ ...options, budget: 5 });
  expect(jobs).toBeLessThan(3);
  expect(notices).toMatch(/at once, to fit Claude Code[^]*no reservation[^]*after_tool hooks do not run/);
  expect(await prepare({ ...options, jobs: 6 })).toMatchObject({
    jobs: 6,
    notices: expect.not.stringContaining('budget'),
  });
  expect([512, 4096, 65_536].map((memoryMb) => jobsForMemory(memoryMb, 250, 8))).toEqual([1, 4, 8]);
});

test('a dry run shows the agents, and the briefing promises no limit that it cannot keep', async () => {
  const options = machine({ plan: `${TASK}  - agent: claude\n`, config: CLAUDE_CONFIG });
  const preview = await previewPlan({ ...options, overnight: true, budget: 5 });
  expect(preview).toMatchObject({ agent: 'claude', tasks: [{ agent: 'claude' }] });
  expect(preview.overnight?.at(-1)).toContain('counted afterwards');
});

test('a prompt refuses an agent, and says how to keep a default one for plans', async () => {
  const options = { ...machine({ config: 'model = "agent/claude"' }), prompt: 'Hello' };
  await expect(startPrompt(options)).rejects.toMatchObject({ hint: expect.stringContaining('under [orchestrate]') });
  await expect(startPrompt({ ...options, agent: 'codex' })).rejects.toThrow('Codex is an external agent');
  await expect(new Preflight(machine()).setModel({ model: 'claude' })).rejects.toThrow('only works on plans');
});

test("a project's config cannot choose an agent until it is trusted", () => {
  const files = { '.myco/config.toml': 'model = "claude"\n[orchestrate]\nagent = "claude"' };
  expect(openUserPlan(machine({ files })).preflight.sessionSettings.model).toBeUndefined();
});

test.each([
  [['claude'], /You have Claude Code.*npm install -g \S+claude-agent-acp.*--agent claude/],
  [['claude', 'codex-acp'], /You have Codex, which can run a plan instead: `myco orchestrate PLAN --agent codex`/],
  [[], /needs neither\.$/],
])('with no key and %j, the first run says what can be used', async (programs, hint) => {
  await expect(startPlan(machine({ programs }))).rejects.toMatchObject({ hint: expect.stringMatching(hint) });
});

test('doctor passes with an agent and no key, and a retry refuses an agent that is missing', async () => {
  const project = await Project.create({
    plan: '- [ ] a: A\n  - agent: mine\n  - after: b\n- [ ] b: B\n  - run: false\n',
  });
  const agents = `[agents.mine]\ncommand = ["${join(project.out, 'agent')}"]\n[agents.gone]\ncommand = ["no-such-agent"]`;
  writeFiles(project.out, { agent: '', 'home/config.toml': agents });
  chmodSync(join(project.out, 'agent'), 0o755);
  const doctor = await project.run(['doctor', '--json']);
  expect(JSON.parse(doctor.stdout)).toEqual(
    expect.arrayContaining([
      expect.objectContaining({ name: 'keys', status: 'warning' }),
      expect.objectContaining({ name: 'agent mine', status: 'ok' }),
      expect.objectContaining({ name: 'agent gone', status: 'warning' }),
    ]),
  );
  expect((await project.run(['doctor', '--agent', 'gone'])).stdout).toMatch(/failed +agent gone/);
  expect((await project.run(['completion', 'bash'])).stdout).toContain("--agent') offered='claude codex");

  expect((await project.orchestrate()).result.status).toBe('failed');
  writeFiles(project.home, { 'config.toml': agents.replace('/agent"', '/moved"') });
  expect((await project.run(['retry'])).stderr).toMatch(/mine needs .*moved, which is not on the PATH/);
});

test('a fleet needs no agent on this machine, but refuses a budget that it cannot count and a name that nobody knows', () => {
  const options = machine({ programs: [] });
  const uses = ['agent/codex', 'agent/only-on-workers'].map((model) => ({ model, isLocal: true }));
  prepareForFleetAgents(uses, new Preflight(options));
  expect(() => prepareForFleetAgents(uses, new Preflight({ ...options, budget: 1 }))).toThrow('reports no cost');
  const retryWith = (model: string) =>
    refuseIfUnknownProvider(model, new Preflight(options).config, { agents: new Map() } as unknown as SessionState);
  retryWith('agent/claude/opus');
  expect(() => retryWith('agent/cladue')).toThrow('no agent called "cladue"');
});
