/* Finds changes to a project's settings for coding agents. Once merged, they are run or obeyed outside any sandbox. */

import picomatch from 'picomatch';
import type { ChangedFile } from '../../change.ts';
import type { Finding } from '../finding.ts';

/** The globs of agents' settings. A folder's own name matches too, since a symlink could be committed in the folder's place. */
const SETTINGS = [
  '.claude',
  '.claude/settings*.json',
  '.claude/{hooks,agents,commands,skills,plugins}/**',
  '{.codex,.gemini,.opencode,.agents}/**',
  'opencode.{json,jsonc}',
  '.mcp.json',
];

export const isAgentSetting: (path: string) => boolean = picomatch(
  SETTINGS.map((glob) => `**/${glob}`),
  { dot: true, nocase: true },
);

export function findAgentSettings({ path, before }: ChangedFile): Finding[] {
  const isSetting = isAgentSetting(path) || (before !== undefined && isAgentSetting(before.path));
  return isSetting ? [{ path, problem: "changes what the user's own coding agent runs or obeys, unconfined" }] : [];
}
