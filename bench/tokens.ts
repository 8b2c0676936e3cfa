/* What one script of work costs in tokens. It does not show how well each harness would have done the work by itself. */
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { promptTokens } from '../src/core/usage.ts';
import { traitsOf } from '../src/models/catalogue.ts';
import { costOf } from '../src/models/pricing.ts';
import { AGENT_PACKAGES, CLAUDE_MODEL, CODEX_MODEL, MYCO, setUpClaude, setUpCodex, setUpMyco } from './contenders.ts';
import { atLeast, round, untargeted } from './figures.ts';
import { withHome, type Home } from './home.ts';
import { msOf, sum } from './measure.ts';
import { withModel } from './model.ts';
import type { Step } from './steps.ts';
import { TokenMeter } from './token-meter.ts';
import { Workload, type Work } from './workload.ts';

type Requests = TokenMeter['requests'];

/** Sets the workers up, and gives the flags and the variables that choose them. */
type Workers = (home: Home, url: string) => { flags: string[]; env: NodeJS.ProcessEnv };

const CALL_MS = 300;

/** The project is the source of commander, and each task gives one of its classes a method and a test. */
const PROJECT = 'node_modules/commander';
const CLASSES = [
  {
    name: 'Argument',
    path: 'lib/argument.js',
    line: 'class Argument {',
    make: "new Argument('<file>')",
    field: 'required',
  },
  { name: 'Option', path: 'lib/option.js', line: 'class Option {', make: "new Option('--port <n>')", field: 'flags' },
  { name: 'Help', path: 'lib/help.js', line: 'class Help {', make: 'new Help()', field: 'sortOptions' },
  {
    name: 'CommanderError',
    path: 'lib/error.js',
    line: 'class CommanderError extends Error {',
    make: "new CommanderError(2, 'bad', 'Bad.')",
    field: 'exitCode',
  },
];

const ownWorkers =
  (provider: string, model: string, path = ''): Workers =>
  (_, url) => ({
    flags: ['--model', `${provider}/${model}`],
    env: { [`${provider.toUpperCase()}_BASE_URL`]: url + path, [`${provider.toUpperCase()}_API_KEY`]: 'none' },
  });

const claudeCode: Workers = (home, url) => ({ flags: ['--agent', 'claude'], env: setUpClaude(home, url) });

const codex: Workers = (home, url) => {
  setUpCodex(home, url, { model: CODEX_MODEL });
  return { flags: ['--agent', 'codex'], env: {} };
};

export async function tokens(): Promise<void> {
  const rivals = [
    { title: 'Claude Code', model: CLAUDE_MODEL, agent: claudeCode, own: ownWorkers('anthropic', CLAUDE_MODEL) },
    { title: 'Codex', model: CODEX_MODEL, agent: codex, own: ownWorkers('openai', CODEX_MODEL, '/v1') },
  ];
  for (const { title, model, agent, own } of rivals) {
    const [ours, theirs] = [await runPlan(own), await runPlan(agent)];
    const describe = (requests: Requests): string =>
      `${inputOf(requests).toLocaleString('en-US')} in ${requests.length} requests, ${round(percentCached(requests))}% from the cache`;
    untargeted(
      `A plan of ${CLASSES.length} tasks: input tokens, to those of ${title} under \`--agent\``,
      inputOf(ours) / inputOf(theirs),
      `myco ${describe(ours)}; ${title} ${describe(theirs)}`,
    );
    const [ourPrice, theirPrice] = [priceOf(ours, model), priceOf(theirs, model)];
    untargeted(
      `A plan of 4 tasks: that ratio for the cost, at the list price of ${model}`,
      ourPrice / theirPrice,
      `$${round(ourPrice)} and $${round(theirPrice)}`,
    );
  }
}

export async function caching(): Promise<void> {
  const tasks = Array.from({ length: 20 }, (_, task) => `- [ ] t${task}: Add a file\n  Do #task ${task}.\n`);
  const context = 'A sentence of the context, for everyone. '.repeat(1000);
  const plan = `---\nverify: "true"\n---\n# Plan\n\n${context}\n\n${tasks.join('')}`;
  const work: Work = (task) => [
    ...Array.from({ length: 9 }, (): Step[] => [{ does: 'run', command: `seq 300 | tee ${task}.txt`, shows: '300' }]),
    [{ does: 'report' }],
  ];
  const [workload, meter] = [new Workload(work, CALL_MS), new TokenMeter()];
  await withHome({ 'plan.md': plan }, async (home) => {
    await withModel(meter.around(workload.script), (url) =>
      msOf(setUpMyco(home, url)('orchestrate', 'plan.md', '--jobs', '20')),
    );
    workload.verify(home, tasks.length);
  });
  // Each worker's own later turns would nearly make the target, so it is the first requests that show sharing.
  const firsts = meter.requests.filter(({ isFirst }) => isFirst);
  atLeast(
    '20 workers with a shared context: input read from the cache, %',
    percentCached(meter.requests),
    85,
    `${meter.requests.length} requests. Of the workers' first ones alone, ${round(percentCached(firsts))}%`,
  );
}

function runPlan(workers: Workers): Promise<Requests> {
  const [workload, meter] = [new Workload((task) => addMethod(CLASSES[task]), CALL_MS), new TokenMeter()];
  return withHome(projectFiles(), async (home) => {
    await withModel(meter.around(workload.script), (url) => {
      const { flags, env } = workers(home, url);
      const argv = [process.execPath, MYCO, 'orchestrate', 'plan.md', '--jobs', '2', ...flags];
      return msOf(home.launch(argv, { ...env, PATH: `${AGENT_PACKAGES}/.bin:${home.env.PATH}` }));
    });
    workload.verify(home, CLASSES.length);
    return meter.requests;
  });
}

function projectFiles(): Record<string, string> {
  const paths = ['index.js', 'Readme.md', ...readdirSync(join(PROJECT, 'lib')).map((name) => `lib/${name}`)];
  const tasks = CLASSES.map(
    ({ name, path, field }, task) =>
      `- [ ] t${task}: Serialise ${name}\n  Give \`${name}\` in ${path} a \`toJSON\` that keeps \`${field}\`, and test it. This is #task ${task}.\n`,
  );
  return {
    ...Object.fromEntries(paths.map((path) => [path, readFileSync(join(PROJECT, path), 'utf8')])),
    'package.json': JSON.stringify({ name: 'commander', scripts: { test: 'node --test' } }),
    'test/name.test.js': testFile('Command', 'has a name', "assert.equal(new Command('git').name(), 'git');"),
    'plan.md': `---\nverify: node --test\n---\n# Serialise the parts of a command\n\n${tasks.join('')}`,
  };
}

function addMethod(target: (typeof CLASSES)[number] | undefined): Step[][] {
  if (!target) throw new Error('The plan has no such task.');
  const { name, path, line, make, field } = target;
  const method = `  /** What JSON.stringify keeps. */\n  toJSON() {\n    return { ${field}: this.${field} };\n  }`;
  const assertion = `assert.deepEqual(Object.keys(${make}.toJSON()), ['${field}']);`;
  return [
    [{ does: 'search', pattern: `(class|new|exports\\.) ?${name}\\b`, shows: 'lib/command.js' }],
    [
      { does: 'view', path, shows: `exports.${name} = ${name};` },
      { does: 'view', path: 'index.js', shows: 'exports.program' },
      { does: 'view', path: 'test/name.test.js', shows: 'has a name' },
    ],
    [{ does: 'search', pattern: 'JSON\\.stringify|Object\\.assign', shows: 'lib/command.js' }],
    [{ does: 'create', path: `test/${name}.test.js`, text: testFile(name, 'is serialised', assertion) }],
    [{ does: 'run', command: 'node --test', shows: 'fail 1' }],
    [{ does: 'edit', path, line, text: `${line}\n${method}` }],
    [{ does: 'run', command: 'node --test', shows: 'fail 0' }],
    [{ does: 'run', command: 'git --no-pager diff', shows: 'What JSON.stringify keeps' }],
    [{ does: 'report' }],
  ];
}

function testFile(name: string, title: string, assertion: string): string {
  return `const assert = require('node:assert/strict');
const { test } = require('node:test');
const { ${name} } = require('../index.js');

test('${name} ${title}', () => {
  ${assertion}
});`;
}

function inputOf(requests: Requests): number {
  return sum(requests.map(promptTokens));
}

function percentCached(requests: Requests): number {
  return (100 * sum(requests.map(({ cacheReadTokens }) => cacheReadTokens))) / inputOf(requests);
}

function priceOf(requests: Requests, model: string): number {
  const { pricing } = traitsOf(model);
  const other = requests.find((request) => request.model !== model);
  if (other || !pricing) throw new Error(`A request to ${other?.model ?? model} is not at the price of ${model}.`);
  return sum(requests.map((request) => costOf(request, pricing)));
}
