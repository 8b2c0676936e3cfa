import { expect, test } from 'vitest';
import { eventually, ON_A_FLEET, useFleets } from '../../support/fleet.ts';
import type { SeenRequest } from '../../support/model-server/index.ts';
import { plan, Project, until } from '../../support/project.ts';
import { bash, calls, does, held, never, report, spawn, wait } from '../../support/replies.ts';
import { writeFiles } from '../../support/scratch.ts';

const createFleet = useFleets();
const SLOW = { timeout: 600_000 };

test(
  '30 tasks give the tree that the embedded engine does, whatever dies, and each merges once',
  SLOW,
  async (context) => {
    const ids = Array.from({ length: 30 }, (_, index) => `t${index}`);
    const before = (id: string) => [6, 7].flatMap((back) => ids[ids.indexOf(id) - back] ?? []);
    // Each file is made of those that its task waits for, so a task that starts from the wrong commit changes the tree.
    const respond = ({ agent, news, turn }: SeenRequest) => {
      const id = agent.slice(1);
      const command = `(echo ${id}; cat README.md ${before(id).join(' ')}) | git hash-object --stdin > ${id}`;
      return turn === 0 || /not known|Not run/.test(news) ? calls(bash(command)) : calls(report());
    };
    const tasks = ids.map(
      (id) => `- [ ] ${id}: Task${before(id).length > 0 ? `\n  - after: ${before(id).join(', ')}` : ''}`,
    );
    const options = { plan: plan('test -e README.md', ...tasks), server: { respond } };
    const fleet = await createFleet(context, options, { 'limit.historyCount.suggestContinueAsNew': 150 });
    const { project, temporal } = fleet;
    const [killed, frozen] = await Promise.all(
      ['killed', 'frozen', 'sound'].map((name) => fleet.worker(name, ['-j', '2'])),
    );
    const cli = project.start(ON_A_FLEET);

    await eventually(() => fleet.merged().length >= 2 && killed!.tasks().length > 0);
    killed!.signal('SIGKILL');
    await eventually(() => fleet.merged().length >= 6 && frozen!.tasks().length > 0);
    frozen!.signal('SIGSTOP');
    const stuck = frozen!.tasks();
    cli.signal('SIGKILL');
    await eventually(() => fleet.merged().length >= 12 && stuck.every((id) => fleet.merged().includes(id)));
    frozen!.signal('SIGCONT');
    await eventually(() => fleet.merged().length >= 18);
    await temporal.kill();
    expect(fleet.merged().length).toBeLessThan(ids.length);
    await temporal.boot();

    const { code, result } = await project.resume();
    expect([code, result.landed, project.merged().sort(), fleet.merged().sort()]).toEqual([
      0,
      true,
      ids.toSorted(),
      ids.toSorted(),
    ]);
    expect((await fleet.history('faults')).executions).toBeGreaterThan(1);

    const embedded = await Project.create(options);
    expect((await embedded.orchestrate()).code).toBe(0);
    expect([project.git('rev-parse', 'HEAD^{tree}'), project.read('plan.md')]).toEqual([
      embedded.git('rev-parse', 'HEAD^{tree}'),
      embedded.read('plan.md'),
    ]);
  },
);

test(
  'another worker goes on from the checkpoint, in a child too, and the one that comes back late changes nothing',
  SLOW,
  async (context) => {
    const late = held(does('echo late >> child'));
    const respond = ({ agent, turn, text }: SeenRequest) => {
      if (agent === '/a/b')
        return turn === 0
          ? calls(bash('echo $WORKER >> child'))
          : text.includes('checkpoint')
            ? does('echo $WORKER >> child')
            : late.step();
      if (turn === 0) return calls(bash('echo $WORKER >> parent'), spawn('b', { isolation: 'worktree' }));
      return text.includes('Merged as') ? does('echo $WORKER >> parent') : calls(wait());
    };
    const fleet = await createFleet(context, { plan: plan('true', '- [ ] a: A'), server: { respond } });
    const { project } = fleet;
    const first = await fleet.worker('first');
    const run = fleet.orchestrate();
    await project.request('/a/b', 1);
    await eventually(async () => (await project.run(['logs', 'b', '--json'])).stdout.includes('tool.result'));
    first.signal('SIGSTOP');
    const second = await fleet.worker('second');

    const { code, events } = await run;
    expect([code, project.read('parent'), project.read('child')]).toEqual([0, 'first\nsecond\n', 'first\nsecond\n']);
    expect(events).toContainEqual(
      expect.objectContaining({ type: 'task.moved', task: '/a', host: second.events()[0]?.name }),
    );
    const refs = fleet.git('for-each-ref');
    late.release();
    first.signal('SIGCONT');
    await eventually(() => first.printed.stdout.includes('Another worker has taken over'));
    expect(fleet.git('for-each-ref')).toBe(refs);
  },
);

test('a worker that freezes in the middle of a merge cannot finish it later', SLOW, async (context) => {
  const gate = `case $PWD in */merged) test -e a && mkdir "$OUT/merging" && ${until('frozen')};; esac; true`;
  const fleet = await createFleet(context, {
    files: { '.gitignore': 'ignored\n' },
    plan: plan(gate, '- [ ] a: A', '- [ ] b: B\n  - after: a'),
    script: { '/a': [does('touch a ignored')], '/b': [never] },
  });
  const { project } = fleet;
  const first = await fleet.worker('first');
  project.start(ON_A_FLEET);
  await eventually(() => project.has('../merging'));
  first.signal('SIGSTOP');
  writeFiles(project.out, { frozen: '' });
  await fleet.worker('second');
  await project.request('/b', 0);

  const merges = () =>
    fleet.git('for-each-ref', `refs/myco/${fleet.session}/main`, `refs/myco/${fleet.session}/merges`);
  const before = merges();
  first.signal('SIGCONT');
  await eventually(() => first.events().some(({ type }) => type === 'warning'));
  expect([merges(), fleet.merged()]).toEqual([before, ['a']]);
});
