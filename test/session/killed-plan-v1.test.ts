import { mkdirSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { Project } from '../support/project.ts';
import { byTurn, does, never } from '../support/replies.ts';
import { writeFiles } from '../support/scratch.ts';

/*
 * The fixture is every file that the first release left when it was killed in the middle of a plan: the repository, the rollout and
 * the worktrees. Of its tasks, `merged` had merged, `working` had uncommitted edits, `returned` had been sent back by its gate, and
 * `waiting` had not begun. Every release must resume it: never regenerate it.
 */

const FIXTURE = join(import.meta.dirname, '../fixtures/v1-killed-plan/files.json');

/** A name that ends with a slash is an empty folder. In text, `/fixture` stands for the folder that held it all. */
function restoreFixture(project: Project): void {
  const files = JSON.parse(readFileSync(FIXTURE, 'utf8')) as Record<string, string | { base64: string }>;
  rmSync(project.dir, { recursive: true });
  for (const [name, content] of Object.entries(files)) {
    if (name.endsWith('/')) mkdirSync(join(project.out, name), { recursive: true });
    else if (typeof content === 'string')
      writeFiles(project.out, { [name]: content.replaceAll('/fixture', project.out) });
    else writeFiles(project.out, { [name]: Buffer.from(content.base64, 'base64') });
  }
}

test('a plan that the first release was killed in goes on in its old worktrees, and lands', async () => {
  const respond = byTurn({
    '/working': [never, does('echo second >> notes.txt')],
    '/returned': [never, does('rm broken')],
    '/waiting': [does('cp notes.txt waiting.txt')],
  });
  const project = await Project.create({ git: false, server: { respond } });
  restoreFixture(project);

  const { code, statuses, task } = await project.resume();
  expect([code, statuses]).toEqual([0, { merged: 'done', working: 'done', returned: 'done', waiting: 'done' }]);
  expect([task('working').attempts, task('returned').attempts]).toEqual([1, 2]);
  expect(project.server.requests.map(({ agent, turn }) => `${agent} ${turn}`).toSorted()).toEqual([
    '/returned 1',
    '/waiting 0',
    '/working 1',
  ]);
  expect(project.merged().toSorted()).toEqual(['merged', 'returned', 'waiting', 'working']);
  expect(project.git('ls-files').split('\n')).toEqual([
    'README.md',
    'merged.txt',
    'notes.txt',
    'returned.txt',
    'waiting.txt',
    'working.txt',
  ]);
  expect(project.read('waiting.txt')).toBe('start\nfirst\nsecond\n');
  expect(project.read('plan.md')).not.toContain('[ ]');
  expect(project.branches()).toEqual(['main']);
});
