/* `myco import`: what of a Claude Code or Codex set-up loads, what waits for trust, and what is left over. */
import { join } from 'node:path';
import { addSetting } from '../config/add-setting.ts';
import { loadConfig, type Config } from '../config/config.ts';
import { readSource } from '../config/layer.ts';
import { locate, type Locations } from '../config/locations.ts';
import type { SetUpPart } from '../config/set-up/part.ts';
import { trustSetUp, type SetUpGrant } from '../config/set-up/set-up-trust.ts';
import { trustCommand } from '../config/set-up/set-up.ts';
import { loadCustomCommands } from '../context/custom-commands.ts';
import { loadRoles } from '../context/role-files.ts';
import { Roles } from '../context/roles.ts';
import { loadSkills } from '../context/skills.ts';
import type { Warn } from '../core/errors.ts';
import { markdownFilesIn } from '../core/markdown-files.ts';
import { ANYWHERE } from '../core/project-file.ts';
import { redacted, redactor } from '../core/secrets.ts';
import { someOf } from '../core/text.ts';
import { findInstructions, findUserInstructions } from '../hosts/program/instruction-files.ts';
import { guardWarnings } from '../session/guard-warnings.ts';
import { ok, type CheckResult } from './diagnosis.ts';

const MOST_NAMED = 12;

export interface ImportItem {
  what: string;
  /** Null if `what` names its own files. */
  file: string | null;
  note: string | null;
}

export interface ImportReport {
  loaded: ImportItem[];
  /** The items that wait for trust. Each one's `note` is the command that trusts it. */
  waiting: ImportItem[];
  leftOver: ImportItem[];
  /** What `--write` has done. */
  written: string[];
}

const GRANT_NAMES: Record<SetUpGrant['kind'], (part: SetUpPart) => string> = {
  allow: ({ allow }) => `allow rules (${allow.length})`,
  hooks: ({ hooks }) =>
    listed(
      'hooks',
      hooks.map(({ event }) => event),
    ),
  env: ({ env }) => listed('variables', Object.keys(env)),
  mcp: ({ mcp }) => listed('MCP servers', Object.keys(mcp)),
  inlineCommands: ({ inlineCommands }) => `commands that it runs (${inlineCommands.length})`,
};

/** With `write`, it first trusts the user's own set-up, never a project's, and copies what it can to their config. */
export async function importSetUp({
  write = false,
  cwd = process.cwd(),
  env = process.env,
} = {}): Promise<ImportReport> {
  const locations = locate(cwd, env);
  const written = write ? convert(loadConfig(locations, env, {}), locations) : [];
  return { ...(await describeSetUp(loadConfig(locations, env, {}), locations)), written };
}

export async function checkSetUp(config: Config, locations: Locations): Promise<CheckResult | undefined> {
  const { loaded, waiting, leftOver } = await describeSetUp(config, locations);
  const gaps = [
    waiting.length > 0 &&
      `${listed(
        'Waiting for trust',
        waiting.map(({ what }) => what),
      )}.`,
    leftOver.length > 0 &&
      `${listed(
        'Not loaded',
        leftOver.map(({ what }) => what),
      )}.`,
  ].filter(Boolean);
  if (gaps.length > 0)
    return { status: 'warning', message: gaps.join(' '), fix: '`myco import` says what to do about each.' };
  return loaded.length > 0 ? ok('All of it loads.') : undefined;
}

async function describeSetUp(config: Config, locations: Locations): Promise<Omit<ImportReport, 'written'>> {
  const { setUp, guarded, isTrusted, settings } = config;
  const problems = new Set(guardWarnings(config).filter((warning) => warning.startsWith('A rule')));
  const definitions = await describeDefinitions(locations, (problem) => problems.add(problem));
  const mcpJson = join(locations.project, '.mcp.json');
  for (const warning of config.warnings) if (warning.startsWith(mcpJson)) problems.add(warning);

  const grants = setUp.grants.flatMap(({ file, owner, kind, isTrusted: applies }) => {
    const part = setUp.parts.find((each) => each.file === file);
    return part ? { what: GRANT_NAMES[kind](part), file, note: applies ? null : trustCommand(owner) } : [];
  });
  const servers = guarded.flatMap(({ source, path }) => (source.originOf(path) === mcpJson ? String(path[1]) : []));
  if (servers.length > 0)
    grants.push({
      what: listed('MCP servers', servers),
      file: mcpJson,
      note: isTrusted ? null : trustCommand('project'),
    });
  const guards = setUp.parts.flatMap((part) =>
    (['deny', 'ask'] as const).flatMap((list) =>
      part[list].length > 0 ? { what: `${list} rules (${part[list].length})`, file: part.file, note: null } : [],
    ),
  );
  const leftovers = setUp.leftovers.map(({ what, file, note, owner, conversion }) => {
    const isConvertible =
      owner === 'user' && conversion && settings[conversion.model ? 'model' : 'effort'] === undefined;
    return { what, file, note: isConvertible ? '`myco import --write` copies it to your config.' : note };
  });
  const report = {
    loaded: [...definitions.loaded, ...guards, ...grants.filter(({ note }) => !note)],
    waiting: grants.filter(({ note }) => note),
    leftOver: [
      ...leftovers,
      ...definitions.leftOver,
      ...[...problems].map((what) => ({ what, file: null, note: null })),
    ],
  };
  return redacted(report, redactor(config.secrets));
}

async function describeDefinitions(
  locations: Locations,
  warn: Warn,
): Promise<Pick<ImportReport, 'loaded' | 'leftOver'>> {
  const { cwd, project, claudeHome } = locations;
  const query = { paths: [], known: [] };
  const { instructions, warnings } = findInstructions({ folder: cwd, ...query });
  for (const warning of warnings) warn(warning);
  const files = [...findUserInstructions(locations, query, warn), ...instructions].map(({ file }) => file);
  const rules = [
    ...markdownFilesIn(join(claudeHome, 'rules'), ANYWHERE, warn),
    ...markdownFilesIn(join(project, '.claude', 'rules'), project, warn).map((path) => path.slice(project.length + 1)),
  ];
  const commands = await loadCustomCommands(locations, warn);
  const [roles, builtIn] = [await loadRoles(locations, () => false, warn), new Roles([])];
  const names = {
    instructions: files,
    'rules for some paths': rules.filter((rule) => !files.includes(rule)),
    commands: commands.map(({ name }) => `/${name}`),
    skills: (await loadSkills(locations, warn)).all.map(({ name }) => name),
    agents: roles.all().flatMap((role) => (builtIn.all().includes(role) ? [] : role.name)),
  };
  const ignoredFields = new Set(commands.flatMap((command) => command.ignoredFields));
  return {
    loaded: Object.entries(names).flatMap(([kind, each]) =>
      each.length > 0 ? { what: listed(kind, each), file: null, note: null } : [],
    ),
    leftOver: [...ignoredFields].map((field) => {
      const having = commands.flatMap((command) => (command.ignoredFields.includes(field) ? `/${command.name}` : []));
      return { what: listed(`\`${field}\` in commands`, having), file: null, note: 'The commands run without it.' };
    }),
  };
}

function convert({ setUp }: Config, locations: Locations): string[] {
  const isWaiting = setUp.grants.some(({ owner, isTrusted }) => owner === 'user' && !isTrusted);
  if (isWaiting) trustSetUp('user', [], locations);
  const file = join(locations.home, 'config.toml');
  const { layer } = readSource(file, ANYWHERE, () => undefined);
  const lines = (['model', 'effort'] as const).flatMap((key) => {
    const value = setUp.leftovers.findLast(({ owner, conversion }) => owner === 'user' && conversion?.[key])
      ?.conversion?.[key];
    if (value === undefined || layer[key] !== undefined) return [];
    addSetting(file, { key, value });
    return `Added ${key} = ${JSON.stringify(value)} to ${file}.`;
  });
  const trusted =
    'Your own hooks, allow rules, variables and MCP servers are trusted. `myco trust --user --revoke` ends that.';
  return isWaiting ? [trusted, ...lines] : lines;
}

function listed(kind: string, names: string[]): string {
  return `${kind}: ${someOf([...new Set(names)], MOST_NAMED)}`;
}
