import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { AS_MACOS } from '../support/macos.ts';
import { needs, needsLinux } from '../support/processes.ts';
import { Project } from '../support/project.ts';
import { scratch, writeFiles } from '../support/scratch.ts';

/** Each runs the command that follows the sandbox's own arguments. */
const RUN_IT = {
  bwrap: 'while [ "$1" != -- ]; do shift; done; shift; export TMPDIR="$OUT"; exec "$@"',
  'sandbox-exec': 'while [ "$1" != -p ]; do shift; done; shift 2; exec "$@"',
};
/** It starts anything, so only a command that uses its folder shows the fault. */
const DENY_IT = 'case "$*" in *" true") exit ;; esac; echo "sh: Operation not permitted" >&2; exit 1';

test.for([
  ['bwrap', 'confines nothing', RUN_IT.bwrap, 'bubblewrap does not confine'],
  ['bwrap', 'denies everything', DENY_IT, 'bubblewrap does not work: sh: Operation not permitted'],
  ['sandbox-exec', 'confines nothing', RUN_IT['sandbox-exec'], 'Seatbelt does not confine'],
  ['sandbox-exec', 'denies everything', DENY_IT, 'Seatbelt does not work: sh: Operation not permitted'],
] as const)(
  'with a %s that %s, `auto` warns once, `on` refuses and doctor says so',
  async ([program, , script, problem], context) => {
    if (program === 'bwrap') needsLinux('bwrap', context);
    const project = await Project.create({ plan: '- [ ] a: A\n  - run: touch a\n- [ ] b: B\n  - run: touch b' });
    const stubs = scratch({ [program]: `#!/bin/sh\n${script}` });
    const env = { PATH: `${stubs}:${project.env.PATH}`, ...(program === 'sandbox-exec' && AS_MACOS) };

    const refused = await project.run(['orchestrate', 'plan.md', '--sandbox', 'on'], { env });
    expect(refused).toMatchObject({ code: 2, stderr: expect.stringContaining(problem) });
    expect(project.sessions()).toEqual([]);
    expect((await project.run(['doctor'], { env })).stdout).toContain(problem);

    const { code, stderr } = await project.run(['orchestrate', 'plan.md'], { env });
    expect(code, stderr).toBe(0);
    expect(stderr.split(`There is no sandbox on this machine, so agents are not confined: ${problem}`)).toHaveLength(2);
    expect(project.merged().sort()).toEqual(['a', 'b']);
  },
);

test.for(['home', '.myco'])(
  "this machine's sandbox passes, and the probe leaves nothing, with myco in ~/%s",
  async (name, context) => {
    if (process.platform === 'linux') needs('bwrap', context);
    const project = await Project.create();
    const home = join(project.out, name);
    writeFiles(home, { 'config.toml': readFileSync(join(project.home, 'config.toml')) });
    expect((await project.run(['doctor'], { env: { MYCO_HOME: home } })).stdout).toMatch(
      /(bubblewrap|Seatbelt) works\./,
    );
    expect(readdirSync(project.out, { recursive: true }).join('\n')).not.toContain('probe');
  },
);

test("myco's own folder stays hidden when it is started in the home folder", async (context) => {
  if (process.platform === 'linux') needs('bwrap', context);
  const project = await Project.create();
  writeFiles(project.out, { '.myco/config.toml': readFileSync(join(project.home, 'config.toml')) });
  const { stdout } = await project.run(['doctor'], { cwd: project.out, env: { MYCO_HOME: undefined } });
  expect(stdout).toMatch(/(bubblewrap|Seatbelt) works\./);
});
