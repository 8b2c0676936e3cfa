import { expect, test } from 'vitest';
import { Fleet } from '../../support/fleet.ts';
import { plan } from '../../support/project.ts';
import { bash, call, calls, does, held, report } from '../../support/replies.ts';

const makes = (id: string) => does(`echo made > ${id}.txt`);
const blocked = (more: object) => calls(call('report', { status: 'blocked', summary: 'I cannot go on.', ...more }));
const later = (id: string, after: string, title = `Make ${id}`) => `- [ ] ${id}: ${title}\n  - after: ${after}`;

test(
  'a fleet waits out an outage, takes an answer, a retry and edits of the plan, and follows `needs`',
  { timeout: 300_000 },
  async (context) => {
    const slow = held(makes('slow'));
    const first = ['slow', 'stuck', 'asker', 'needy'].map((id) => `- [ ] ${id}: Make ${id}`);
    const kept = [...first, later('behind', 'stuck')];
    const fleet = await Fleet.create(context, {
      plan: plan('true', ...kept, later('edited', 'slow'), later('removed', 'slow')),
      config: '[limits]\nrequest_retries = 0\noutage_minutes = 5',
      script: {
        '/slow': [slow.step],
        '/stuck': [calls(bash('echo half > half.txt'), report('No luck.', 'failed')), makes('stuck')],
        '/behind': [{ http: { status: 500 } }, makes('behind')],
        '/asker': [blocked({ question: 'Which colour?' }), makes('asker')],
        '/needy': [blocked({ needs: ['slow'] }), does('cp slow.txt needy.txt')],
        '/edited': [makes('edited')],
        '/added': [makes('added')],
      },
    });
    const { project } = fleet;
    await fleet.worker('one');
    const run = fleet.orchestrate();
    await project.request('/stuck', 0);
    await project.reaches({ '/stuck': 'failed', '/asker': 'waiting' });

    await project.command('retry', 'stuck', '-p', 'Try harder.');
    await project.command('steer', 'asker', 'Amber.');
    project.write({
      'plan.md': plan('true', ...kept, later('edited', 'slow', 'Make it green'), '- [ ] added: Make added'),
    });
    await project.request('/added', 0);
    slow.release();

    const { code, events, stderr } = await run;
    expect([code, project.merged().sort()], stderr).toEqual([
      0,
      ['added', 'asker', 'behind', 'edited', 'needy', 'slow', 'stuck'],
    ]);
    expect([project.has('half.txt'), project.read('needy.txt')]).toEqual([true, 'made\n']);
    expect(project.requests('/stuck')[1]?.text).toMatch(/Try harder\./);
    expect(project.requests('/asker')[1]?.news).toContain('Amber.');
    expect(project.requests('/edited')[0]?.text).toContain('Make it green');
    expect(stderr).not.toContain('warning');
    expect(events.filter(({ type }) => type === 'outage.began')).toHaveLength(1);
    expect(project.read('plan.md')).not.toContain('[ ]');
  },
);
