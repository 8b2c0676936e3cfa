/* Reads Claude Code's settings.json, and the MCP servers in its .claude.json. */
import * as z from 'zod';
import { parseJson } from '../../core/json.ts';
import { EFFORTS } from '../../core/messages.ts';
import { usableMcpServers } from '../mcp-json.ts';
import { isTable, valueAt } from '../toml-tables.ts';
import { readHookSettings } from './hook-settings.ts';
import {
  askForEverything,
  emptyPart,
  textOfPart,
  type UnloadedSetting,
  type SetUpFile,
  type SetUpPart,
} from './part.ts';

const tableSchema = z.record(z.string(), z.unknown());
const namesSchema = z.array(z.string());

const NAMES_A_GUARD = /deny|"ask"|PreToolUse/;
/** The variables that set up Claude Code itself, and mean nothing to a command. The first match wins. */
const VARIABLE_NOTES: [names: RegExp, note: string][] = [
  [/^BASH_(DEFAULT|MAX)_/, 'Set `shell.timeout_seconds` or `shell.output_tokens` in the config.'],
  [/^ANTHROPIC_|^CLAUDE_CODE_USE_/, 'Choose the provider and its key in your shell, or under `[providers]`.'],
  [/^(CLAUDE|DISABLE|MCP|OTEL|MAX_THINKING|MAX_MCP|ENABLE_TOOL)_/, 'It sets up Claude Code itself.'],
];
const CLAUDE_MODEL = /^(opus|sonnet|haiku|claude-[\w.-]+)$/;

const NO_MODES = 'myco has no permission modes: the sandbox confines its agents.';
const NO_PLUGINS = "Plugins do not load. Copy a plugin's skills, commands and agents into .claude to use them.";

/** What to use in place of a setting. */
const NOTES = new Map([
  ['permissions.defaultMode', NO_MODES],
  ['permissions.disableBypassPermissionsMode', NO_MODES],
  ['permissions.additionalDirectories', 'Agents can read other folders. `sandbox.writable` lets them write there.'],
  ['enabledPlugins', NO_PLUGINS],
  ['extraKnownMarketplaces', NO_PLUGINS],
  ['outputStyle', 'There are no output styles. Put the wording in CLAUDE.md.'],
  ['language', 'Ask for the language in CLAUDE.md.'],
  ['statusLine', "The chat's footer cannot be replaced."],
  ['sandbox', "myco's own sandbox applies instead: see `[sandbox]`."],
  ['apiKeyHelper', 'Put the key in an environment variable.'],
  ['model', 'Choose a model with `/model`, `--model` or `model` in the config.'],
  ['effortLevel', 'Choose the effort with `/effort`, `--effort` or `effort` in the config.'],
  ['alwaysThinkingEnabled', 'Thinking follows `effort`.'],
  ['attribution', 'Say in CLAUDE.md how commits are to be worded.'],
  ['includeCoAuthoredBy', 'Say in CLAUDE.md how commits are to be worded.'],
]);

/** Keys that ask for nothing, or for what `myco trust` decides. */
const IDLE_KEYS = ['$schema', 'enableAllProjectMcpServers', 'enabledMcpjsonServers'];

export function readClaudeSettings(file: SetUpFile, project: string): SetUpPart {
  const part = emptyPart(file);
  const text = textOfPart(part);
  const settings = parseJson(text || '{}', tableSchema);
  if (!settings) {
    if (NAMES_A_GUARD.test(text)) askForEverything(part, 'the whole file', 'It is not valid JSON.');
    else part.leftovers.push({ what: 'the whole file', note: 'It is not valid JSON.', isGuard: true });
    return part;
  }
  const { permissions = {}, hooks = {}, env = {}, disableAllHooks, disabledMcpjsonServers, ...others } = settings;
  readPermissions(permissions, part);
  readHookSettings(hooks, part, project);
  readEnv(env, part);
  part.disablesHooks = z.boolean().safeParse(disableAllHooks).data;
  part.disabledServers = namesSchema.safeParse(disabledMcpjsonServers).data ?? [];
  for (const [key, value] of Object.entries(others))
    if (!IDLE_KEYS.includes(key)) part.leftovers.push({ ...leftover(key), conversion: conversionOf(key, value) });
  return part;
}

/** The user's servers: those for every project, and those for this one. */
export function readClaudeServers(file: SetUpFile, project: string): SetUpPart {
  const part = emptyPart(file);
  const state = parseJson(textOfPart(part) || '{}', tableSchema);
  if (!state) part.leftovers.push({ what: 'the whole file', note: 'It is not valid JSON.' });
  const ofProject = valueAt(state, ['projects', project]);
  const [everywhere, here] = [state, ofProject].map((owner) => tableSchema.safeParse(valueAt(owner, ['mcpServers'])));
  part.mcp = usableMcpServers({ ...everywhere?.data, ...here?.data }, (note) =>
    part.leftovers.push({ what: 'mcpServers', note }),
  );
  part.disabledServers = ['disabledMcpServers', 'disabledMcpjsonServers'].flatMap(
    (key) => namesSchema.safeParse(valueAt(ofProject, [key])).data ?? [],
  );
  return part;
}

function readPermissions(permissions: unknown, part: SetUpPart): void {
  if (!isTable(permissions)) return askForEverything(part, 'permissions', 'It is not a table.');
  for (const [key, value] of Object.entries(permissions)) {
    const what = `permissions.${key}`;
    const rules = namesSchema.safeParse(value ?? []).data;
    if (key !== 'deny' && key !== 'ask' && key !== 'allow') part.leftovers.push(leftover(what));
    else if (rules) part[key] = [...part[key], ...rules];
    else if (key === 'allow') part.leftovers.push({ what, note: 'It is not a list of rules.' });
    else askForEverything(part, what, 'It is not a list of rules.');
  }
}

function readEnv(env: unknown, part: SetUpPart): void {
  if (!isTable(env)) return void part.leftovers.push({ what: 'env', note: 'It is not a table.' });
  for (const [name, value] of Object.entries(env)) {
    const what = `env.${name}`;
    const text = z.union([z.string(), z.number(), z.boolean()]).transform(String).safeParse(value).data;
    const note = VARIABLE_NOTES.find(([names]) => names.test(name))?.[1];
    if (note) part.leftovers.push({ what, note });
    else if (text !== undefined && /^[A-Za-z_]\w*$/.test(name) && !text.includes('\0')) part.env[name] = text;
    else part.leftovers.push({ what, note: 'It is not a variable with a text as its value.' });
  }
}

function leftover(what: string): UnloadedSetting {
  // An unknown key with such a name was probably meant to forbid something, though Claude Code would not know it either.
  const isGuard = /(^|\.)(den[iy]|disallow|block|ask$|ignorePatterns|PreToolUse)/i.test(what);
  return { what, note: NOTES.get(what) ?? 'myco has no such setting.', isGuard };
}

function conversionOf(key: string, value: unknown): UnloadedSetting['conversion'] {
  const effort = key === 'effortLevel' && EFFORTS.find((level) => level === value);
  if (effort) return { effort };
  const name = key === 'model' && typeof value === 'string' ? value.replace('[1m]', '') : '';
  return CLAUDE_MODEL.test(name) ? { model: name.startsWith('claude-') ? `anthropic/${name}` : name } : undefined;
}
