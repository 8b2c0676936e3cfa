import { expect, test } from 'vitest';
import type { Reply, SeenRequest } from '../support/model-server/index.ts';
import { plan, Project, PROTOCOLS, until } from '../support/project.ts';
import { bash, call, calls, does, edit, hangsOnce, report, says, spawn, wait } from '../support/replies.ts';

const WINDOW = 16_000;
const windowOf = (model: string, tokens = WINDOW) =>
  `[models."lab/${model}"]\ncontext_window = ${tokens}\nmax_output_tokens = 2000`;
const SMALL = ['claude-sonnet-5-6', 'gpt-6.2-sol', 'coder'].map((model) => windowOf(model)).join('\n');
const FILE = {
  'big.txt': Array.from({ length: 150 }, (_, line) => `Line ${line} of a file that fills a window.`).join('\n'),
};
const reads = (): Reply => ({ thinking: 'Hm.', ...calls(edit({ command: 'view', path: 'big.txt' })) });
const meta = (input: object) => call('session_meta', input);

/** Answers each request for a summary, and gives the rest to `turn` with their number among the agent's own. */
function model(turn: (request: SeenRequest, number: number) => Reply | Promise<Reply>) {
  const counts = new Map<string, number>();
  return (request: SeenRequest) => {
    if (request.purpose === 'compact') return says(`Notes ${request.index}.`);
    counts.set(request.agent, (counts.get(request.agent) ?? -1) + 1);
    return turn(request, counts.get(request.agent)!);
  };
}
const turnsOf = (project: Project, agent = '/') => project.requests(agent).filter(({ purpose }) => purpose === 'turn');

test.for(PROTOCOLS)(
  'over %s, a worker keeps its brief, steering, children, jobs and scratchpad, and can read what it lost',
  async (protocol) => {
    const opening = calls(
      bash('echo the-early-$((6*7))'),
      bash('sleep 600', { background: true }),
      spawn('helper'),
      meta({ action: 'set', scratchpad: 'Port 4711.' }),
    );
    let hasRead = false;
    const project: Project = await Project.create({
      protocol,
      config: SMALL,
      files: FILE,
      plan: plan('true', '- [ ] a: Mind the walrus'),
      server: {
        contextWindow: WINDOW,
        respond: model(async ({ agent, text }, number) => {
          if (agent !== '/a') return calls(bash(until('never')));
          if (number === 0) return project.command('steer', 'a', 'Use  cents.').then(() => opening);
          if (!text.includes('has been compacted')) return reads();
          return hasRead
            ? calls(bash('touch a'), report())
            : ((hasRead = true), calls(meta({ action: 'read', query: 'early-42' }), meta({ action: 'list' })));
        }),
      },
    });
    const { code, result } = await project.orchestrate();
    expect(code).toBe(0);
    const [fresh, last] = turnsOf(project, '/a').slice(-2);
    for (const kept of [
      'Mind the walrus',
      'Use  cents.',
      '/a/helper',
      'job-1 (on local): sleep 600',
      'Port 4711.',
      'Notes ',
    ])
      expect(fresh!.text).toContain(kept);
    expect(fresh!.text).not.toContain('early-42');
    expect(fresh!.text.match(/Line 149 of/g)).toHaveLength(1);
    expect(last!.results.map(({ text }) => text)).toEqual([
      expect.stringMatching(/^#\d+ \[result\] the-early-42/),
      expect.stringContaining('Only the root'),
    ]);
    const sent = project.server.requests.reduce((sum, { bytes }) => sum + bytes / 4, 0);
    expect(result.usage.inputTokens / sent).toBeCloseTo(1, 1);
  },
);

test('an overflow compacts, though the window was not known and the history is too long to send', async () => {
  const burst = calls(...Array.from({ length: 40 }, (_, index) => bash(`echo ${index}; cat big.txt`)));
  const project = await Project.create({
    protocol: 'chat',
    files: FILE,
    provokesRejection: true,
    server: { contextWindow: 8000, respond: model((_, number) => (number === 0 ? burst : says('Done.'))) },
  });
  const { code, events } = await project.prompt('Mind the walrus.');
  expect(code).toBe(0);
  expect(events.filter(({ type }) => type === 'compacted')).toMatchObject([
    { cause: 'overflow' },
    { cause: 'overflow' },
  ]);
  const summaries = project.server.requests.filter(({ purpose }) => purpose === 'compact');
  expect(summaries.length).toBeGreaterThan(1);
  expect(summaries[1]!.text).toContain(`<notes>\nNotes ${summaries[0]!.index}.`);
});

test('a provider that always overflows is given up on after a few tries, and other workers carry on', async () => {
  const project = await Project.create({
    plan: plan('true', '- [ ] a: A', '- [ ] b: B'),
    server: {
      respond: model(({ agent }, number) =>
        agent === '/b'
          ? does('touch b.txt')
          : number === 0
            ? calls(bash('true'))
            : { text: 'Too long', fault: 'overflow' },
      ),
    },
  });
  const { statuses, task } = await project.orchestrate();
  expect(statuses).toEqual({ a: 'failed', b: 'done' });
  expect(task('a').error).toMatchObject({
    code: 'ContextWindowExceeded',
    message: expect.stringContaining('after 2 compactions'),
  });
  expect(project.requests('/a').map(({ purpose }) => purpose)).toEqual([
    'turn',
    'turn',
    'compact',
    'turn',
    'compact',
    'turn',
  ]);
});

test('a session that is killed after a compaction resumes from it, and a fork of an agent starts from it', async () => {
  const afterwards = hangsOnce(calls(spawn('twin', { fork: true }), wait()));
  const project = await Project.create({
    config: SMALL,
    files: FILE,
    server: {
      respond: model((request) => {
        if (request.agent !== '/' || request.text.includes('outcome=')) return says('Done.');
        return request.text.includes('has been compacted') && typeof afterwards === 'function'
          ? afterwards(request)
          : reads();
      }),
    },
  });
  await project.kill(['-p', 'Go.'], () =>
    project.server.seen(({ purpose, text }) => purpose === 'turn' && text.includes('has been compacted')),
  );
  const before = turnsOf(project).at(-1)!.text;
  expect((await project.resume()).code).toBe(0);
  expect(turnsOf(project).at(-2)!.text).toBe(before);
  expect(project.requests('/twin')[0]!.text.startsWith(before)).toBe(true);
});

test('the root sets a title, links and a scratchpad, and a later session lists and reads them', async () => {
  const set = meta({
    action: 'set',
    title: 'Invoices',
    pull_requests: ['https://forge.example/pull/7'],
    worktrees: ['/w'],
    scratchpad: 'Cents.',
  });
  const project: Project = await Project.create({
    script: {
      '/': [
        calls(set),
        says('We chose cents.'),
        calls(meta({ action: 'list' })),
        ({ news }) => {
          const session = /^(\w+) .*Invoices/m.exec(news)![1];
          return calls(
            meta({ action: 'get', session }),
            meta({ action: 'read', session }),
            meta({ action: 'set', session, title: 'x' }),
          );
        },
        says('Done.'),
      ],
    },
  });
  await project.prompt();
  expect(JSON.parse(await project.command('sessions', '--json'))).toMatchObject([
    { title: 'Invoices', pullRequests: ['https://forge.example/pull/7'], worktrees: ['/w'] },
  ]);
  await project.prompt();
  expect(project.requests('/')[4]!.results.map(({ text }) => text)).toEqual([
    expect.stringContaining('"scratchpad":"Cents."'),
    expect.stringContaining('[agent] We chose cents.'),
    'Another session can only be read.',
  ]);
});

test('results that alone fill the window are shown in part, so that the agent need not ask for ever', async () => {
  const six = calls(...Array.from({ length: 6 }, () => bash('cat big.txt; cat big.txt')));
  const project = await Project.create({
    config: SMALL,
    files: FILE,
    server: {
      contextWindow: WINDOW,
      respond: model(({ text }) => (text.includes('Line 149 of') ? says('Seen.') : six)),
    },
  });
  expect((await project.prompt()).result.text).toBe('Seen.');
  expect(turnsOf(project)).toHaveLength(2);
  expect(turnsOf(project)[1]!.text).toContain('Read less at a time.');
});

test('a long message and a long attachment are cut, with a warning, and crowd out no earlier steering', async () => {
  const project = await Project.create({
    config: SMALL,
    files: { 'huge.txt': `Top.\n${FILE['big.txt'].repeat(10)}` },
    server: { contextWindow: WINDOW, respond: model(() => says('Done.')) },
  });
  await project.prompt('First.');
  await project.resume('-p', 'Never touch production.');
  await project.resume('-p', 'A long paste. '.repeat(900));
  const { stderr } = await project.run(['resume', '-p', 'See @huge.txt']);
  expect(turnsOf(project).at(-1)!.text).toMatch(/First\.[^]*Never touch production\.[^]*A long paste[^]*Top\./);
  expect(stderr).toContain('huge.txt is too long for the window');
});
