import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { eventually, ON_A_FLEET, useFleets } from '../../support/fleet.ts';
import { parseRun, plan } from '../../support/project.ts';
import { bash, call, calls, does, held, report } from '../../support/replies.ts';
import { writeFiles } from '../../support/scratch.ts';

const createFleet = useFleets();
const GATE = 'case $PWD in */merged) if [ -e slow.txt -a -e "$OUT/full" ]; then echo ENOSPC; exit 1; fi; esac';
const NO_LUCK = calls(report('No luck.', 'failed'));
const makes = (id: string) => does(`echo made > ${id}.txt`);
const blocked = (more: object) => calls(call('report', { status: 'blocked', summary: 'I cannot go on.', ...more }));
const later = (id: string, after: string, title = `Make ${id}`) => `- [ ] ${id}: ${title}\n  - after: ${after}`;

test(
  'a fleet waits out faults, takes answers and edits, follows `needs`, and is retried live, detached and paused',
  { timeout: 300_000 },
  async (context) => {
    const slow = held(makes('slow'));
    const first = ['slow', 'stuck', 'asker', 'needy', 'hopeful'].map((id) => `- [ ] ${id}: Make ${id}`);
    const kept = [...first, later('behind', 'stuck'), '- [ ] room: Make the room\n  - plan: inner.md'];
    const fleet = await createFleet(context, {
      files: { 'inner.md': '- [ ] light: Make light\n' },
      plan: plan(GATE, ...kept, later('edited', 'slow'), later('removed', 'slow')),
      config: '[limits]\nrequest_retries = 0\noutage_minutes = 0.1',
      script: {
        '/slow': [slow.step],
        '/stuck': [calls(bash('echo half > half.txt'), report('No luck.', 'failed')), NO_LUCK, makes('stuck')],
        '/room/light': [blocked({ question: 'How bright?' }), makes('light')],
        '/behind': [{ http: { status: 500 } }, makes('behind')],
        '/asker': [blocked({ question: 'Which colour?' }), makes('asker')],
        '/needy': [blocked({ needs: ['slow'] }), does('cp slow.txt needy.txt')],
        '/hopeful': [blocked({ needs: ['removed'] }), { http: { status: 401 } }, makes('hopeful')],
        '/edited': [makes('edited')],
        '/added': [makes('added')],
      },
    });
    const { project } = fleet;
    const worker = await fleet.worker('one');
    const live = project.runInBackground(ON_A_FLEET);
    // `myco tree` would cost a process for each look.
    const seen = (type: string, task: string, times = 1) =>
      eventually(
        () =>
          live.printed.stdout
            .split('\n')
            .filter((line) => line.includes(`"type":"${type}"`) && line.includes(`"${task}"`)).length >= times,
      );
    await seen('agent.ended', '/stuck');
    await seen('task.asked', '/asker');

    await seen('task.retried', '/hopeful');
    expect((await project.run(['retry', 'stuck', '--model', 'nosuch/x'])).stderr).toContain('names no provider');
    await project.command('retry', 'stuck', '-p', 'Try harder.');
    await project.command('retry', 'asker', '-p', 'Amber.');
    project.write({
      'plan.md': plan(GATE, ...kept, later('edited', 'slow', 'Make it green'), '- [ ] added: Make added'),
    });
    await project.request('/added', 0);
    await seen('agent.ended', '/stuck', 2);
    await seen('agent.ended', '/room');
    await project.request('/hopeful', 2);
    live.signal('SIGINT');
    expect((await live.ended).stderr).not.toContain('warning');

    project.write({ 'inner.md': '- [ ] light: Make it bright\n' });
    const detached = project.run(['retry', 'room/light', '-p', 'Dim.', '--json']);
    await eventually(() => worker.events().some(({ task, status }) => task === 'room' && status === 'submitted'));
    writeFiles(project.out, { full: '' });
    slow.release();
    const paused = parseRun(await detached);
    expect([paused.code, paused.result.error?.code]).toEqual([3, 'DiskFull']);
    expect(paused.stderr).toContain('waiting for disk space for merges until');
    rmSync(join(project.out, 'full'));

    const { code, events, stderr } = parseRun(await project.run(['retry', '--json']));
    expect([code, project.merged().sort()], stderr).toEqual([
      0,
      ['added', 'asker', 'behind', 'edited', 'hopeful', 'needy', 'room', 'room/light', 'slow', 'stuck'],
    ]);
    expect([project.has('half.txt'), project.read('needy.txt')]).toEqual([true, 'made\n']);
    expect(project.requests('/stuck')[1]?.text).toMatch(/Try harder\./);
    expect(project.requests('/asker')[1]?.news).toContain('Amber.');
    expect(JSON.stringify(worker.events())).not.toContain('answered 401');
    expect(project.requests('/edited')[0]?.text).toContain('Make it green');
    expect(project.requests('/room/light')[1]).toMatchObject({ turn: 1, news: expect.stringContaining('Dim.') });
    expect(project.requests('/room/light')[1]?.news).toContain('Make it bright');
    expect(stderr).not.toContain('warning');
    expect(worker.events().filter(({ message }) => message?.includes('missed a checkpoint'))).toEqual([]);
    expect(events.filter(({ type }) => type === 'outage.began')).toHaveLength(1);
    expect(project.read('plan.md')).not.toContain('[ ]');
  },
);
