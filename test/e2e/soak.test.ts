/* Tests that do one thing many times over. */
import { expect, test } from 'vitest';
import type { Fork } from '../../src/index.ts';
import type { SeenRequest } from '../support/model-server/index.ts';
import { plan, Project } from '../support/project.ts';
import { bash, calls, edit, report, says } from '../support/replies.ts';
import { recordsIn } from '../support/rollout.ts';
import { isInShare } from '../support/share.ts';

test('1,000 tool turns fit a 16K window, with no request rejected and the first instruction still there', async () => {
  const contextWindow = 16_000;
  const lines = Array.from({ length: 150 }, (_, line) => `Line ${line} of a file that fills a window.`);
  let views = 0;
  const respond = ({ purpose, index }: SeenRequest) => {
    if (purpose === 'compact') return says(`Notes ${index}.`);
    if (views === 1000) return says('Done.');
    return {
      thinking: 'Hm.',
      ...calls(edit({ command: 'view', path: 'big.txt', view_range: [1, 1 + (views++ % 60)] })),
    };
  };
  const project = await Project.create({
    config: `[limits]\nturns = 2000\n[models."lab/claude-sonnet-5-6"]\ncontext_window = ${contextWindow}\nmax_output_tokens = 2000`,
    files: { 'big.txt': lines.join('\n') },
    server: { contextWindow, respond },
  });
  const { code, events } = await project.prompt('Mind the walrus, exactly so.');
  const turns = project.requests('/').filter(({ purpose }) => purpose === 'turn');
  expect(code).toBe(0);
  expect(turns).toHaveLength(1001);
  expect(events.filter(({ type }) => type === 'compacted').length).toBeGreaterThan(30);
  expect(turns.at(-1)!.text.match(/Mind the walrus, exactly so\./g)).toHaveLength(1);
}, 300_000);

test('a plan that is forked at any step of a task comes to the same tree', async () => {
  // The first try fails the gate.
  const respond = ({ text, news }: SeenRequest) => {
    if (news.includes('[wrote]') && !news.includes('afresh')) return calls(report());
    return calls(bash(`echo ${text.includes('not accepted') ? 'good' : 'bad'} > a; echo [wrote]`));
  };
  const project = await Project.create({ plan: plan('! grep -qs bad a', '- [ ] a: A'), server: { respond } });
  const { result } = await project.orchestrate('--no-merge');
  const steps = (await recordsIn(project.sessions()[0]!)).filter(({ type }) =>
    /^(task\.(?!phase)|plan\.(?!ended))/.test(type),
  );
  expect([(await project.run(['fork', '-p', 'More.'])).code, project.sessions().length]).toEqual([2, 1]);
  expect(steps.map(({ type }) => type)).toEqual(expect.arrayContaining(['task.returned', 'plan.advanced']));

  for (const { seq, type } of steps.filter((_, index) => isInShare(index))) {
    const { session } = JSON.parse(
      await project.command('fork', '--json', result.session, '--at', String(seq)),
    ) as Fork;
    const { code, task } = await project.resume(session);
    const branch = `myco/${session}/main`;
    expect([type, code, task('a').attempts, project.merged(branch), project.git('show', `${branch}:a`)]).toEqual([
      type,
      0,
      2,
      ['a'],
      'good',
    ]);
    expect(project.branches().filter((name) => name.includes(session))).toEqual([branch]);
  }
}, 300_000);
