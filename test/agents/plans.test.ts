import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test, vi } from 'vitest';
import { processesWith } from '../support/process-table.ts';
import { plan, until } from '../support/project.ts';
import { writeFiles } from '../support/scratch.ts';
import { CLAUDE, CODEX, projectWithAgents } from './real-agents.ts';

test.for([CLAUDE, CODEX])(
  '$name gets through a failed gate, a steer, a limit, a kill and a conflict',
  async (agent) => {
    const steps = {
      a: [
        agent.create('a.txt', 'from a'),
        agent.shell('echo a > shared.txt; touch broken'),
        agent.report(),
        agent.shell('rm broken'),
        agent.report(),
      ],
      b: [
        agent.shell(`echo b > shared.txt; touch "$OUT/waiting"; ${until('steered')}`),
        // On a slow machine, Codex stops waiting for that command before the steer.
        () => sign('steered').then(() => agent.limit(Math.ceil(Date.now() / 1000))),
        agent.shell('echo ran >> runs.txt; touch "$OUT/busy"; sleep 600'),
        agent.report(),
        agent.shell('printf "a\\nb\\n" > shared.txt; git add shared.txt'),
        agent.report(),
      ],
    };
    const project = await projectWithAgents(steps, {
      files: { 'shared.txt': 'start\n' },
      plan: plan('test ! -e broken', '- [ ] a: A\n  Do @@a@@.', '- [ ] b: B\n  Do @@b@@.'),
    });
    const out: string = project.env.OUT!;
    const sign = (name: string): Promise<boolean> =>
      vi.waitUntil(() => existsSync(join(out, name)), { timeout: 120_000, interval: 100 });

    await project.kill(['orchestrate', 'plan.md', '--agent', agent.name, '--jobs', '2'], async () => {
      await sign('waiting');
      await project.reaches({ '/a': 'done' });
      await project.command('steer', 'b', 'Use cents.');
      writeFiles(out, { steered: '' });
      await sign('busy');
      await expect.poll(() => project.command('logs', 'b')).toContain('sleep 600');
    });
    await expect
      .poll(() => processesWith('OUT', out).filter(({ command }) => /sleep|claude|codex/.test(command)))
      .toEqual([]);
    const { statuses, stderr } = await project.resume();

    expect(statuses, stderr).toEqual({ a: 'done', b: 'done' });
    expect(steps).toEqual({ a: [], b: [] });
    expect([project.read('shared.txt'), project.read('runs.txt'), project.has('broken')]).toEqual([
      'a\nb\n',
      'ran\n',
      false,
    ]);
    // The session was reloaded: its last request still has the first call, as a call, and the steer.
    const last = project.server.requests.findLast(({ text, tools }) => text.includes('@@b@@') && tools.length > 0)!;
    expect(last.text).toContain('Use cents.');
    expect(JSON.stringify(last.body)).toMatch(/(command|cmd\\)":\\?"echo b > shared/);
    const log = await project.command('logs', 'b');
    expect(
      [log.match(/calls bash/g)?.length, log.match(/calls \S*report/g)?.length],
      log.replace(/^  [A-Z#<].*\n|^\n/gm, ''),
    ).toEqual([3, 2]);
    expect(await project.command('why', 'a.txt:1')).toContain(`/a (worker, agent/${agent.name})`);
    expect(processesWith('OUT', out).filter(({ command }) => /claude|codex/.test(command))).toEqual([]);
  },
);
