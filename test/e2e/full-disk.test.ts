import { chmodSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { parseRun, plan, Project } from '../support/project.ts';
import { bash, calls, does } from '../support/replies.ts';
import { writeFiles } from '../support/scratch.ts';

const NO_SPACE = 'echo No space left on device >&2';
const TIMEOUT_SECONDS = 12;
/** Fails the first time that it runs under this name. */
const fullOnce = (name: string) => `if mkdir "$OUT/${name}" 2>/dev/null; then ${NO_SPACE}; exit 1; fi`;

function writeScripts(folder: string, scripts: Record<string, string>) {
  for (const [name, script] of Object.entries(scripts)) {
    writeFiles(folder, { [name]: `#!/bin/sh\n${script}\nexit 0\n` });
    chmodSync(join(folder, name), 0o755);
  }
}

test(
  'a full disk costs a worker no time and no attempt, and runs no command twice unasked',
  { timeout: 180_000 },
  async () => {
    const project = await Project.create({
      plan: plan(
        'true',
        `- [ ] timed: Make timed\n  - timeout: ${TIMEOUT_SECONDS}s`,
        `- [ ] deploy: Deploy\n  - after: timed\n  - run: echo ran >> "$OUT/runs"; ${fullOnce('deploy')}`,
      ),
      script: { '/timed': [calls(bash(`touch "$OUT/full"; ${NO_SPACE}`)), does('echo made > timed.txt')] },
    });
    // myco tries a disk with `dd`.
    writeScripts(join(project.out, 'bin'), {
      dd: `if [ -e "$OUT/full" ] || rm "$OUT/full-once"; then ${NO_SPACE}; fi`,
    });
    writeScripts(join(project.dir, '.git/hooks'), {
      // A hook that fails is run again at once.
      'pre-commit': `if [ -e timed.txt ]; then ${fullOnce('first')}; ${fullOnce('second')}; fi`,
      'commit-msg': `if grep -q Myco-Task "$1"; then ${fullOnce('message')}; touch "$OUT/full-once"; fi`,
    });
    const env = { PATH: `${join(project.out, 'bin')}:${project.env.PATH}` };
    const { printed, ended } = project.runInBackground(['orchestrate', 'plan.md', '--json'], { env });
    await expect.poll(() => printed.stdout, { timeout: 60_000 }).toContain('"outage.began"');
    await sleep(TIMEOUT_SECONDS * 1000 + 500);
    rmSync(join(project.out, 'full'));

    const { events, statuses, task } = parseRun(await ended);
    expect([statuses, task('timed').attempts]).toEqual([{ timed: 'done', deploy: 'failed' }, 1]);
    expect(events.flatMap((event) => (event.type === 'outage.began' ? event.error.message : []))).toEqual(
      [/is full/, /pre-commit hook/, /commit-msg hook/, /is full/].map((words) => expect.stringMatching(words)),
    );
    expect(task('deploy').error).toMatchObject({
      code: 'Interrupted',
      hint: expect.stringContaining('myco retry deploy'),
    });
    expect(project.sign('runs')).toBe('ran\n');
    await project.command('retry');
    expect(project.merged()).toEqual(['timed', 'deploy']);
  },
);
