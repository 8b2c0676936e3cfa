import { appendFileSync, readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { FORMAT_VERSION } from '../../src/rollout/records.ts';
import { Project } from '../support/project.ts';
import { says } from '../support/replies.ts';

/** Older than any real version, and written with more characters than today's, so that raising it moves the other records. */
const OLDER_VERSION = '"version":0.001,';
const CURRENT_VERSION = `"version":${FORMAT_VERSION},`;

async function olderSession() {
  const project = await Project.create({ server: { respond: ({ turn }) => says(`Reply ${turn + 1}.`) } });
  await project.prompt('First.');
  const [folder = ''] = project.sessions();
  const file = join(folder, 'rollout.jsonl');
  const asWritten = readFileSync(file, 'utf8');
  writeFileSync(file, asWritten.replace(CURRENT_VERSION, OLDER_VERSION));
  return { project, folder, file, asWritten };
}

test('an older session gets the current version before it goes on, and nothing else in it changes', async () => {
  const { project, folder, file, asWritten } = await olderSession();
  appendFileSync(file, '{"seq":');

  const { result } = await project.resume('-p', 'Second.');
  expect([result.text, project.requests('/')[1]?.text]).toEqual(['Reply 2.', expect.stringContaining('First.')]);
  expect(readFileSync(file, 'utf8').slice(0, asWritten.length)).toBe(asWritten);
  expect(statSync(file).mode & 0o777).toBe(0o600);
  expect(readdirSync(folder).filter((name) => /^(rollout|torn)/.test(name))).toEqual([
    'rollout.jsonl',
    expect.stringMatching(/^torn-/),
  ]);
});

test('reading or forking an older session leaves its version alone, and the fork has the current one', async () => {
  const { project, file } = await olderSession();
  await project.tree();
  await project.resume();
  const fork = (await project.command('fork')).trim();
  expect(readFileSync(file, 'utf8')).toContain(OLDER_VERSION);
  expect(readFileSync(join(project.home, 'sessions', fork, 'rollout.jsonl'), 'utf8')).toContain(CURRENT_VERSION);
});
