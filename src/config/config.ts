import { join } from 'node:path';
import { describeIssues, MycoError } from '../core/errors.ts';
import { listAllows, narrowerNetwork } from '../core/host-list.ts';
import { ANYWHERE } from '../core/project-file.ts';
import { someOf } from '../core/text.ts';
import { proxySecrets } from '../core/proxy.ts';
import { redactor } from '../core/secrets.ts';
import { AGENT_PREFIX, agentProfiles, type AgentProfile } from './agent-profiles.ts';
import { credentialsOf } from './given-mcp-servers.ts';
import { overlay, readSource, type Layer, type ConfigSource } from './layer.ts';
import type { Locations } from './locations.ts';
import { readMcpJson } from './mcp-json.ts';
import { keyVariables, resolveProviders, type Provider } from './providers.ts';
import { configSchema, type Settings } from './schema.ts';
import { loadSetUp, type SetUp } from './set-up/set-up.ts';
import type { ToolRule } from './tool-rule.ts';
import { removeAt, type TomlTable } from './toml-tables.ts';
import { readTraceSettings, TRACE_HEADER_VARIABLES, type TraceSettings } from './trace-settings.ts';
import { guardedSettings, isTrusted, type GuardedSetting } from './trust.ts';

const MOST_IGNORED_KEYS_NAMED = 20;

export interface Config {
  settings: Settings;
  /** Rules from other harnesses' settings, beside those of `[approvals]`. */
  rules: ToolRule[];
  setUp: SetUp;
  providers: Map<string, Provider>;
  agents: Map<string, AgentProfile>;
  /** The variables that some external agent signs in with. Each agent gets only its own. */
  agentEnv: Record<string, string>;
  /** The value of every model credential and proxy password in the environment. */
  secrets: string[];
  /** The environment for hosts, and so for tools and gates: the user's environment without the model credentials. */
  toolEnv: NodeJS.ProcessEnv;
  /** The variables that a run with a pull request has taken from `toolEnv`, and gives only to myco's own `gh` and git. */
  forgeEnv: Record<string, string>;
  /** The git config files in which a run with a pull request has found a token. The sandbox hides the token. */
  tokenFiles: string[];
  /** Set if traces are to be exported. */
  traces: TraceSettings | undefined;
  warnings: string[];
  /** The layers that were used, the weakest first. */
  sources: ConfigSource[];
  /** The project's settings that apply only if the user has trusted them. */
  guarded: GuardedSetting[];
  isTrusted: boolean;
}

/** Loads and merges the config. Later layers win: `preset`, the user's file, the project's, the environment, `flags`. */
export function loadConfig(locations: Locations, env: NodeJS.ProcessEnv, flags: Layer, preset?: ConfigSource): Config {
  const { home, project } = locations;
  const warnings: string[] = [];
  const warn = (message: string): void => void warnings.push(message);
  const userFile = join(home, 'config.toml');
  const projectFile = join(project, '.myco', 'config.toml');

  const user = readSource(userFile, ANYWHERE, warn);
  const mcpJson = readMcpJson(join(project, '.mcp.json'), project, warn);
  const projectSources = [mcpJson, ...(projectFile === userFile ? [] : [readSource(projectFile, project, warn)])];
  const allowed = networkOf([...(preset ? [preset] : []), user]);
  const asked = networkOf(projectSources);
  const isNarrowing =
    allowed === true ||
    (Array.isArray(allowed) && Array.isArray(asked) && asked.every((host) => listAllows(allowed, host)));
  const guarded = projectSources
    .flatMap(guardedSettings)
    .filter(({ path, value }) => !(isNarrowing && Array.isArray(value) && path.join('.') === 'sandbox.network'));
  const trusted = guarded.length === 0 || isTrusted(locations, guarded);
  if (!trusted) {
    for (const { source, path } of guarded) removeAt(source.layer, path);
    const names = guarded.map(({ path }) => path.join('.'));
    const keys = someOf(names, MOST_IGNORED_KEYS_NAMED);
    const hint = '`myco config` shows them, and `myco trust` accepts them.';
    warn(`These settings of the project are ignored until you trust them: ${keys}. ${hint}`);
  }

  const setUp = loadSetUp(locations);
  warnings.push(...setUp.warnings);
  for (const { layer } of [...setUp.sources, mcpJson])
    for (const name of setUp.disabledServers) delete layer.mcp?.[name];

  const sources: ConfigSource[] = [
    ...(preset ? [preset] : []),
    ...setUp.sources,
    user,
    ...projectSources,
    { layer: { model: env.MYCO_MODEL || undefined }, originOf: () => '$MYCO_MODEL' },
    { layer: flags, originOf: () => 'a flag' },
  ];
  const merged = configSchema.safeParse(sources.reduce((below: TomlTable, { layer }) => overlay(below, layer), {}));
  if (!merged.success) throw new MycoError('UsageInvalid', describeIssues(merged.error));

  const settings = merged.data;
  // An untrusted project can only narrow `sandbox.network`. The same holds for flags, which carry a fleet run's settings.
  const granted = trusted ? networkOf(sources.slice(0, -1)) : narrowerNetwork(allowed, asked);
  settings.sandbox.network = narrowerNetwork(granted, flags.sandbox?.network ?? true);
  const providers = resolveProviders(settings, env);
  const variables = keyVariables(providers);
  const inEnv = variables.flatMap((name) => env[name]?.trim() || []);
  const keys = [...new Set([...inEnv, ...[...providers.values()].flatMap((provider) => provider.secrets)])];
  const shared = [...providers.values()].flatMap((provider) => provider.shared.secrets);
  const toolEnv = { ...env, ...setUp.env };
  removeKeys(toolEnv, variables, [...inEnv, ...keys.filter((key) => !shared.includes(key))], settings.shell.pass_env);
  const agents = agentProfiles(settings);
  const signIns = [...agents.values()].flatMap(({ passEnv }) => passEnv);
  const agentEnv = Object.fromEntries(signIns.flatMap((name) => (env[name] ? [[name, env[name]] as const] : [])));
  const traces = readTraceSettings(env, (warning) => warnings.push(warning));
  // The trace headers are withheld by variable name and not by value, since a gate may need the same key under another name.
  if (traces) removeKeys(toolEnv, TRACE_HEADER_VARIABLES, [], settings.shell.pass_env);
  const agentKeys = [agentEnv, ...Object.values(settings.agents).map((table) => table.env ?? {})]
    .flatMap((variables) => Object.entries(variables))
    .flatMap(([name, value]) => (/KEY|TOKEN|SECRET/i.test(name) ? value : []));
  // Proxy passwords count as secrets, but tools keep the proxy variables, which they need to reach a registry.
  const secrets = [...new Set([...keys, ...agentKeys]), ...proxySecrets(env), ...(traces?.secrets ?? [])];
  const ownServers = setUp.parts.flatMap(({ owner, mcp }) => (owner === 'user' ? Object.values(mcp) : []));
  secrets.push(...ownServers.flatMap(credentialsOf).filter((value) => value && !value.includes('${')));
  const config = {
    settings,
    rules: setUp.rules,
    setUp,
    providers,
    agents,
    agentEnv,
    secrets,
    toolEnv,
    forgeEnv: {},
    tokenFiles: [],
    traces,
    warnings,
    sources,
    guarded,
    isTrusted: trusted,
  };
  withholdCredentialsOf(settings.model, config);
  return config;
}

/**
 * Tools keep some credentials for as long as the session does not use them. This withholds those of the provider
 * or external agent behind `model`, by changing `toolEnv` and `secrets` in place.
 */
export function withholdCredentialsOf(model: string | undefined, config: Config): void {
  const [provider = '', agent = ''] = model?.split('/') ?? [];
  const signIn = model?.startsWith(AGENT_PREFIX) ? config.agents.get(agent)?.passEnv : undefined;
  const { shared } = config.providers.get(provider) ?? {};
  // An external agent gets its sign-in from `agentEnv`.
  const signInKeys = (signIn ?? []).flatMap((name) => config.secrets.filter((key) => key === config.agentEnv[name]));
  if (signInKeys.length > 0) removeKeys(config.toolEnv, [], signInKeys, config.settings.shell.pass_env);
  if (!shared) return;
  removeKeys(config.toolEnv, shared.variables, shared.secrets, config.settings.shell.pass_env);
  config.secrets.push(...shared.secrets.filter((secret) => !config.secrets.includes(secret)));
}

/** How long a plan waits for a provider. Undefined for a user who has set only `request_retries`, and so has said how long to try. */
export function providerOutageMs(config: Config): number | undefined {
  const onlyRetries = setsLimit(config, 'request_retries') && !setsLimit(config, 'outage_minutes');
  return onlyRetries ? undefined : config.settings.limits.outage_minutes * 60_000;
}

/** Whether a limit comes from some layer, and is not just the default. */
export function setsLimit({ sources }: Config, key: keyof Settings['limits']): boolean {
  return sources.some(({ layer }) => layer.limits?.[key] !== undefined);
}

function networkOf(sources: ConfigSource[]): boolean | string[] {
  return sources.map(({ layer }) => layer.sandbox?.network).findLast((network) => network !== undefined) ?? true;
}

function removeKeys(env: NodeJS.ProcessEnv, variables: string[], keys: string[], kept: string[]): void {
  const redact = redactor(keys);
  // A key that was copied into another variable is still a key.
  const holdsKey = (name: string, value = ''): boolean => variables.includes(name) || redact(value) !== value;
  for (const [name, value] of Object.entries(env)) if (!kept.includes(name) && holdsKey(name, value)) delete env[name];
}
