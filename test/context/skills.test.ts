import { symlinkSync } from 'node:fs';
import { join, relative } from 'node:path';
import { expect, test } from 'vitest';
import { locate } from '../../src/config/locations.ts';
import { loadSkills } from '../../src/context/skills.ts';
import { scratch } from '../support/scratch.ts';

test("the user's skills are found in a moved folder and in Codex's, and are named by a path with no link", async () => {
  const skills = ['.codex/skills/a', '.codex/skills/.system/b', 'dotfiles/c'];
  const files = Object.fromEntries(skills.map((folder) => [`${folder}/SKILL.md`, 'Do it.']));
  const home = scratch({ ...files, 'moved/CLAUDE.md': '', 'repo/README.md': '' });
  symlinkSync(join(home, 'dotfiles'), join(home, 'moved/skills'));
  const locations = locate(join(home, 'repo'), { HOME: home, CLAUDE_CONFIG_DIR: join(home, 'moved') });
  const { all } = await loadSkills(locations, expect.unreachable);
  expect(all.map(({ folder }) => relative(home, folder))).toEqual(['.codex/skills/a', 'dotfiles/c']);
});
