/* Reads Codex's config.toml and its rules. */
import { parse, TomlError } from 'smol-toml';
import * as z from 'zod';
import { orElse } from '../../core/errors.ts';
import { parseJson } from '../../core/json.ts';
import { EFFORTS } from '../../core/messages.ts';
import { mcpServerSchema, MOST_MCP_SERVERS } from '../schema.ts';
import { isTable, type TomlTable } from '../toml-tables.ts';
import { emptyPart, textOfPart, type UnloadedSetting, type SetUpFile, type SetUpPart } from './part.ts';

const MOST_PREFIXES = 1000;

const NOTES = new Map([
  ['model', 'Choose a model with `/model`, `--model` or `model` in the config.'],
  ['model_reasoning_effort', 'Choose the effort with `/effort`, `--effort` or `effort` in the config.'],
  ['model_providers', 'Add each as `[providers.NAME]`.'],
  ['approval_policy', 'myco has no permission modes: the sandbox confines its agents.'],
  ['sandbox_mode', "myco's own sandbox applies instead: see `[sandbox]`."],
  ['notify', 'Use `[[hooks.attention]]`.'],
  ['developer_instructions', 'Put them in AGENTS.md.'],
  ['hooks', "Codex's hooks do not run. Write them as `[[hooks]]`."],
]);
/** Keys in which Codex keeps its own state. */
const IDLE_KEYS = ['projects', 'notice'];

const texts = z.record(z.string(), z.string()).default({});
const serverSchema = z.looseObject({
  http_headers: texts,
  env_http_headers: texts,
  bearer_token_env_var: z.string().optional(),
});

const LISTS = new Map<string, 'deny' | 'ask' | 'allow'>([
  ['forbidden', 'deny'],
  ['prompt', 'ask'],
  ['allow', 'allow'],
]);
const patternSchema = z.array(z.union([z.string(), z.array(z.string())])).min(1);
/** Captures the `pattern` of a `prefix_rule`: a list of words, in which a nested list gives the choices for one word. */
const PATTERN = /\bpattern\s*=\s*(\[(?:[^[\]]|\[[^[\]]*\])*\])/;

export function readCodexConfig(file: SetUpFile): SetUpPart {
  const part = emptyPart(file);
  const text = textOfPart(part);
  const config = orElse<TomlTable | undefined>(
    undefined,
    () => parse(text),
    (error) => error instanceof TomlError,
  );
  if (!config) part.leftovers.push({ what: 'the whole file', note: 'It is not valid TOML.' });
  const { mcp_servers: servers, ...others } = config ?? {};
  for (const [name, server] of Object.entries(isTable(servers) ? servers : {})) {
    const usable = Object.keys(part.mcp).length < MOST_MCP_SERVERS && serverOf(server);
    if (usable) part.mcp[name] = usable;
    else part.leftovers.push({ what: `mcp_servers.${name}`, note: 'It is not a server that myco can start.' });
  }
  for (const what of Object.keys(others).filter((key) => !IDLE_KEYS.includes(key))) {
    const note = NOTES.get(what) ?? 'myco has no such setting.';
    part.leftovers.push({ what, note, isGuard: what === 'hooks', conversion: conversionOf(what, others) });
  }
  return part;
}

/** Reads the `prefix_rule` calls of a rules file, as far as their patterns are written out. */
export function readCodexRules(file: SetUpFile): SetUpPart {
  const part = emptyPart(file);
  const code = textOfPart(part).replace(/^[ \t]*#.*/gm, '');
  for (const call of code.split(/\bprefix_rule\s*\(/).slice(1)) {
    const decision = /\bdecision\s*=\s*["']?(\w+)/.exec(call)?.[1] ?? 'allow';
    const [list, prefixes] = [LISTS.get(decision), prefixesOf(PATTERN.exec(call)?.[1] ?? '')];
    if (list && prefixes) part[list].push(...prefixes.map((prefix) => `Bash(${prefix}:*)`));
    else if (list === 'allow') part.leftovers.push({ what: 'prefix_rule', note: 'Its pattern cannot be read.' });
    else {
      part.ask.push('Bash');
      const note = 'A rule cannot be read. Until it is written out as plain lists, every command needs approval.';
      part.leftovers.push({ what: 'prefix_rule', note, isGuard: true });
    }
  }
  return part;
}

function prefixesOf(pattern: string): string[] | undefined {
  const json = (pattern.includes('"') ? pattern : pattern.replaceAll("'", '"')).replace(/,\s*\]/g, ']');
  const choices = parseJson(json, patternSchema)?.map((word) => [word].flat());
  if (!choices || choices.reduce((count, { length }) => count * length, 1) > MOST_PREFIXES) return undefined;
  // Such a word cannot be put in a myco rule, where a space would split it in two and a star would be a wildcard.
  if (choices.flat().some((word) => /[\s*]/.test(word))) return undefined;
  return choices.reduce((starts, words) => starts.flatMap((start) => words.map((word) => `${start} ${word}`)));
}

function serverOf(value: unknown): SetUpPart['mcp'][string] | undefined {
  const server = serverSchema.safeParse(value).data;
  if (!server) return undefined;
  const { command, args, env, url, enabled, enabled_tools, disabled_tools, bearer_token_env_var: token } = server;
  const fromEnv = Object.entries(server.env_http_headers).map(([name, variable]) => [name, `\${${variable}}`] as const);
  const headers = {
    ...server.http_headers,
    ...Object.fromEntries(fromEnv),
    ...(token && { Authorization: `Bearer \${${token}}` }),
  };
  const same = { command, args, env, url, enabled, enabled_tools, disabled_tools };
  return mcpServerSchema.safeParse({ ...same, headers, timeout_seconds: server.tool_timeout_sec }).data;
}

function conversionOf(key: string, config: TomlTable): UnloadedSetting['conversion'] {
  const { [key]: value, model_provider: provider = 'openai' } = config;
  const effort = key === 'model_reasoning_effort' && EFFORTS.find((level) => level === value);
  if (effort) return { effort };
  return key === 'model' && provider === 'openai' && typeof value === 'string'
    ? { model: `openai/${value}` }
    : undefined;
}
