import { execFile } from 'node:child_process';
import { readdirSync, readFileSync, statSync, truncateSync, writeFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { expect, test } from 'vitest';
import { FORMAT_VERSION } from '../../src/rollout/records.ts';
import { rolloutFile } from '../../src/rollout/replay.ts';
import { MYCO, plan, Project, type Ended } from '../support/project.ts';
import { bash, calls, does, report, says } from '../support/replies.ts';
import { recordsIn } from '../support/rollout.ts';

async function answered() {
  const project = await Project.create({ server: { respond: ({ turn }) => says(`Reply ${turn + 1}.`) } });
  await project.prompt('First.');
  const [folder = ''] = project.sessions();
  const file = rolloutFile(folder);
  const change = (edit: (lines: string[]) => string[]) =>
    writeFileSync(file, edit(readFileSync(file, 'utf8').split('\n')).join('\n'));
  return { project, folder, file, change };
}

test('a torn last line is set aside with a warning, and all else is kept', async () => {
  const { project, folder, file } = await answered();
  const whole = await recordsIn(folder);
  truncateSync(file, statSync(file).size - 10);
  expect(await project.run(['resume'])).toMatchObject({
    code: 0,
    stdout: 'Reply 1.\n',
    stderr: expect.stringMatching(/warning: .*torn/),
  });
  const aside = readdirSync(folder).find((name) => name.startsWith('torn-'))!;
  expect(readFileSync(join(folder, aside), 'utf8')).toContain('session.ended');

  await project.resume('-p', 'Second.');
  expect(await project.run(['resume', '-p', 'Third.'])).toMatchObject({ code: 0, stderr: '' });
  expect(project.requests('/').at(-1)?.text).toBe('First.\nSecond.\nThird.');
  expect((await recordsIn(folder)).slice(0, whole.length - 1)).toEqual(whole.slice(0, -1));
});

test.each<[string, (line: string) => string[]]>([
  ['is not JSON', (line) => [line.slice(0, 30)]],
  ['is missing', () => []],
  ['is of no known type', (line) => [line.replace('"type":"', '"type":"no.')]],
  ['speaks of an unknown agent', (line) => [line.replace('"agent":"/"', '"agent":"/who"')]],
])('a line in the middle that %s is named, and a fork rescues what comes before it', async (_, damage) => {
  const { project, folder, file, change } = await answered();
  const { seq } = (await recordsIn(folder)).find(({ type }) => type === 'agent.ended')!;
  change((lines) => lines.flatMap((line, index) => (index === seq - 1 ? damage(line) : line)));
  const damaged = readFileSync(file, 'utf8');

  const rescue = `fork ${basename(folder)} --at ${seq - 1}`;
  for (const command of [['resume'], ['resume', '-p', 'Go on.'], ['tree'], ['fork']]) {
    const { code, stderr } = await project.run(command);
    expect([code, stderr]).toEqual([1, expect.stringMatching(new RegExp(`rollout.jsonl:${seq}: [^]*myco ${rescue}`))]);
  }
  expect(await project.command(...rescue.split(' '), '-p', 'Second.')).toBe('Reply 2.\n');
  expect([readFileSync(file, 'utf8'), readdirSync(join(project.home, 'sessions')).length]).toEqual([damaged, 2]);
});

test('a newer format is listed, and refused with the fix', async () => {
  const { project, change } = await answered();
  const version = FORMAT_VERSION + 1;
  change(([header = '', ...rest]) => [JSON.stringify({ ...JSON.parse(header), version }), ...rest]);
  expect(await project.command('sessions')).toMatch(/unreadable +First/);
  for (const command of ['resume', 'fork', 'tree'])
    expect(await project.run([command])).toMatchObject({
      code: 1,
      stderr: expect.stringMatching(new RegExp(`version ${version}[^]*Upgrade myco`)),
    });
});

test('when the disk fills, no command runs that is not on record, and the run resumes once there is room', async () => {
  const step = (turn: number) => calls(bash(`echo ${turn} >> "$OUT/runs" # ${'filler '.repeat(1000)}`));
  const project = await Project.create({
    plan: plan('true', '- [ ] a: A'),
    server: { respond: ({ turn }) => (turn < 20 ? step(turn) : turn === 20 ? does('touch a') : calls(report())) },
  });
  // A limit on the size of files fails a write in the middle, as a full disk does.
  const limited = ['-c', 'ulimit -f 64; exec "$@"', 'bash', process.execPath, MYCO, 'orchestrate', 'plan.md'];
  const full = await new Promise<Ended>((resolve) => {
    const child = execFile('bash', limited, { cwd: project.dir, env: project.env }, (_, stdout, stderr) =>
      resolve({ code: child.exitCode, stdout, stderr }),
    );
  });
  expect(full).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/Cannot write .*rollout.jsonl[^]*Free some space.*myco resume/),
  });
  const intents = (await recordsIn(project.sessions()[0]!)).filter(({ type }) => type === 'tool.intent');
  const runs = () => project.sign('runs').trim().split('\n');
  expect([runs().length > 0, runs().length <= intents.length, project.merged()]).toEqual([true, true, []]);

  expect([(await project.resume()).code, project.merged()]).toEqual([0, ['a']]);
  expect(runs()).toEqual([...new Set(runs())]);
});
