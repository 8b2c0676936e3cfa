/* Knows where Claude Code and Codex keep a set-up, and reads each of its files. */
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { markdownFilesIn } from '../../core/markdown-files.ts';
import { ANYWHERE, catchUnreadable, listProjectFolder } from '../../core/project-file.ts';
import type { Locations } from '../locations.ts';
import { readClaudeServers, readClaudeSettings } from './claude-settings.ts';
import { readCodexConfig, readCodexRules } from './codex.ts';
import { emptyPart, textOfPart, type UnloadedSetting, type SetUpFile, type SetUpPart } from './part.ts';

/** A command in the body of a custom command, whose output takes its place. */
export const INLINE_COMMAND = /(?<![\w`])!`([^`\n]+)`/g;

const MANAGED_SETTINGS =
  process.platform === 'darwin'
    ? '/Library/Application Support/ClaudeCode/managed-settings.json'
    : '/etc/claude-code/managed-settings.json';

/** The files and folders that do not load, by their names in the folder of each program. */
const NOT_LOADED: Record<'claude' | 'codex', Record<string, UnloadedSetting>> = {
  claude: {
    'output-styles': { what: 'output styles', note: 'There are no output styles. Put the wording in CLAUDE.md.' },
    'keybindings.json': { what: 'key bindings', note: "The chat's keys cannot be changed." },
    'plugins/installed_plugins.json': { what: 'plugins', note: 'Plugins do not load, nor do their hooks.' },
  },
  codex: {
    'hooks.json': { what: 'hooks', note: "Codex's hooks do not run. Write them as `[[hooks]]`.", isGuard: true },
    agents: { what: 'agents', note: "Codex's agents do not load. Write them as roles, in .myco/agents." },
  },
};

/** The parts of the user's set-up and of the project's, the weakest first. */
export function readSetUpParts(locations: Locations): SetUpPart[] {
  const { claudeHome, codexHome, userHome, project, cwd } = locations;
  const ofUser = (file: string): SetUpFile => ({ file, owner: 'user', root: ANYWHERE });
  const ofProject = (file: string): SetUpFile => ({ file, owner: 'project', root: project });
  const isDefaultHome = claudeHome === join(userHome, '.claude');
  const inProject = (name: string, usersOwn: string): SetUpFile[] =>
    [...new Set([project, cwd])].map((folder) => ofProject(join(folder, name))).filter(({ file }) => file !== usersOwn);
  return [
    ...[ofUser(codexHome), ...inProject('.codex', codexHome)].flatMap(readCodexFolder),
    readClaudeServers(ofUser(join(isDefaultHome ? userHome : claudeHome, '.claude.json')), project),
    ...[ofUser(claudeHome), ...inProject('.claude', claudeHome)].flatMap((folder) => readClaudeFolder(folder, project)),
    readClaudeSettings(ofUser(MANAGED_SETTINGS), project),
  ];
}

function readClaudeFolder(folder: SetUpFile, project: string): SetUpPart[] {
  if (!existsSync(folder.file)) return [];
  const commands = markdownFilesIn(join(folder.file, 'commands'), folder.root, () => undefined).map((file) => {
    const part = emptyPart({ ...folder, file });
    const inlineCommands = [...textOfPart(part).matchAll(INLINE_COMMAND)].map(([, command = '']) => command);
    // The loader of custom commands warns of a file that cannot be read.
    return { ...part, inlineCommands, leftovers: [] };
  });
  return [
    ...['settings.json', 'settings.local.json'].map((name) => readClaudeSettings(inside(folder, name), project)),
    ...commands,
    ...notLoadedIn(folder, NOT_LOADED.claude),
  ];
}

function readCodexFolder(folder: SetUpFile): SetUpPart[] {
  if (!existsSync(folder.file)) return [];
  const rules = inside(folder, 'rules');
  const names = catchUnreadable(() => listProjectFolder(rules.file, rules.root)) ?? [];
  return [
    readCodexConfig(inside(folder, 'config.toml')),
    ...names.filter((name) => name.endsWith('.rules')).map((name) => readCodexRules(inside(rules, name))),
    ...notLoadedIn(folder, NOT_LOADED.codex),
  ];
}

function notLoadedIn(folder: SetUpFile, table: Record<string, UnloadedSetting>): SetUpPart[] {
  return Object.entries(table)
    .map(([name, leftover]) => ({ ...emptyPart(inside(folder, name)), leftovers: [leftover] }))
    .filter(({ file }) => existsSync(file));
}

function inside(folder: SetUpFile, name: string): SetUpFile {
  return { ...folder, file: join(folder.file, name) };
}
