import { expect, test } from 'vitest';
import { Project } from '../support/project.ts';

test('the demo needs no key or identity, says that it is scripted, and meets a red gate and a conflict', async () => {
  const project = await Project.create({ git: false });
  const { code, stdout, stderr } = await project.run(['demo']);
  expect(code, stdout + stderr).toBe(0);
  expect(stderr).toMatch(/^This demo calls no model/);
  expect(stderr.match(/back to its worker: The \w+/g)?.sort()).toEqual([
    'back to its worker: The gate',
    'back to its worker: The work',
  ]);
  expect(stdout).toMatch(/6 of 6 tasks done\. Landed on main[^]*on a real model[^]*orchestrate plan\.md/);
  expect(stdout + stderr).not.toMatch(/flagged/i);
  expect([project.server.requests, project.sessions()]).toEqual([[], []]);
});
