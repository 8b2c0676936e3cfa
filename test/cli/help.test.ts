import { execFileSync } from 'node:child_process';
import { expect, test } from 'vitest';
import { MYCO } from '../support/project.ts';

const myco = (...args: string[]) => execFileSync(process.execPath, [MYCO, ...args], { encoding: 'utf8' });

test.each([
  ['orch', 'orchestrate'],
  ['orchestrate plan.md --dry', '--dry-run'],
  ['resume --effort x', 'xhigh'],
  ['completion f', 'fish'],
  ['orchestrate pl', ''],
])('bash completes `myco %s` to "%s"', (typed, completed) => {
  const script = `${myco('completion', 'bash')}\nCOMP_WORDS=(myco "$@"); COMP_CWORD=$#; _myco; echo "\${COMPREPLY[@]}"`;
  expect(execFileSync('bash', ['--norc', '-c', script, 'bash', ...typed.split(' ')], { encoding: 'utf8' }).trim()).toBe(
    completed,
  );
});
