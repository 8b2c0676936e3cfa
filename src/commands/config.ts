import { loadConfig, type Config } from '../config/config.ts';
import { isAdditive, isReplacedWhole } from '../config/layer.ts';
import { locate } from '../config/locations.ts';
import { CREDENTIAL_NAME } from '../config/provider-headers.ts';
import { distrustSetUp, trustSetUp, type SetUpGrant } from '../config/set-up/set-up-trust.ts';
import { leavesOf, valueAt, type Path } from '../config/toml-tables.ts';
import { setTrust, type GuardedSetting } from '../config/trust.ts';
import { redacted, redactor } from '../core/secrets.ts';
import type { Surroundings } from '../session/options.ts';

const YOUR_OWN = '(your own: trusted in every project, and also when it changes)';

export interface Setting {
  key: string;
  value: unknown;
  /** Where the value was set: `FILE:LINE`, a variable, or `default`. A list that several config layers add to names each source. */
  source: string;
}

export interface Configuration {
  settings: Setting[];
  /** The project's settings that are waiting for trust. */
  ignored: Setting[];
  warnings: string[];
}

export function describeConfig(): Configuration {
  const config = loadConfig(locate(process.cwd(), process.env), process.env, {});
  const sourceOf = (path: Path): string => {
    const setters = config.sources.filter(({ layer }) => valueAt(layer, path) !== undefined);
    const effective = isAdditive(path) ? setters : setters.slice(-1);
    return effective.map(({ originOf }) => originOf(path)).join(', ') || 'default';
  };
  const fromEnv = [...config.providers.values()].flatMap(({ name, baseUrl, baseUrlVariable }) =>
    baseUrlVariable ? { key: `providers.${name}.base_url`, value: baseUrl, source: `$${baseUrlVariable}` } : [],
  );
  const settings = leavesOf(config.settings, isReplacedWhole).map((path) => {
    const raw = valueAt(config.settings, path);
    const isHeader = path[0] === 'providers' && path[2] === 'headers' && typeof raw === 'string';
    const value = isReplacedWhole(path) ? masked(masked(raw, 'env'), 'headers') : isHeader ? maskedValue(raw) : raw;
    return { key: path.join('.'), value, source: sourceOf(path) };
  });
  const shown = [...settings.filter(({ key }) => !fromEnv.some((other) => other.key === key)), ...fromEnv];
  const waiting = config.setUp.grants.filter(({ owner, isTrusted }) => owner === 'project' && !isTrusted);
  const ignored = [...(config.isTrusted ? [] : config.guarded.map(settingOf)), ...waiting.flatMap(settingsOfGrant)];
  return {
    settings: shown.map((setting) => withoutSecrets(setting, config)),
    ignored: ignored.map((setting) => withoutSecrets(setting, config)),
    warnings: config.warnings,
  };
}

/**
 * Trusts the project's settings as they are now, or with `user` the user's own set-up of Claude Code and Codex. With
 * `revoke` it withdraws the trust. Returns the settings that need trust.
 */
export function trustProject({ revoke, user = false }: { revoke: boolean; user?: boolean }): Setting[] {
  const locations = locate(process.cwd(), process.env);
  const config = loadConfig(locations, process.env, {});
  const owner = user ? 'user' : 'project';
  const grants = config.setUp.grants.filter((grant) => grant.owner === owner);
  if (revoke) distrustSetUp(owner, locations);
  else trustSetUp(owner, grants, locations);
  if (!user) setTrust(locations, revoke ? [] : config.guarded);
  const settings = [...(user ? [] : config.guarded.map(settingOf)), ...grants.flatMap(settingsOfGrant)];
  return settings.map((setting) => withoutSecrets(setting, config));
}

function settingsOfGrant({ kind, value, file: source }: SetUpGrant): Setting[] {
  if (kind === 'allow') return [{ key: 'permissions.allow', value, source }];
  if (kind === 'inlineCommands') return [{ key: 'runs', value, source }];
  if (kind === 'env') return [{ key: 'env', value: withoutCredentials(value), source }];
  return Object.entries(value).map(([name, each]: [string, unknown]): Setting => {
    const field = (key: string): unknown => valueAt(each, [key]);
    if (kind === 'mcp')
      return {
        key: `mcp.${name}`,
        value: Object.assign({}, masked(each, 'headers'), { env: withoutCredentials(field('env')) }),
        source,
      };
    const hook = { matcher: field('matcher') || undefined, command: field('command') };
    return { key: `hooks.${String(field('event'))}`, value: hook, source };
  });
}

/** Masks credentials and the passwords in URLs. Other values are shown, since they can change what a command does. */
function withoutCredentials(variables: unknown): object {
  const entries: [string, unknown][] = Object.entries(variables ?? {});
  const shown = (name: string, value: unknown): unknown =>
    CREDENTIAL_NAME.test(name) ? maskedValue(value) : String(value).replace(/(?<=:\/\/[^/:@]{0,200}:)[^/@]+(?=@)/, '…');
  return Object.fromEntries(entries.map(([name, value]) => [name, shown(name, value)]));
}

/** The settings that wait for trust. `accept` trusts exactly these, even if the files have changed meanwhile. */
export function pendingTrust({ cwd = process.cwd(), env = process.env }: Surroundings): {
  settings: Setting[];
  accept: () => void;
} {
  const locations = locate(cwd, env);
  const config = loadConfig(locations, env, {});
  const guarded = config.isTrusted ? [] : config.guarded;
  const { grants } = config.setUp;
  const waiting = grants.filter(({ isTrusted }) => !isTrusted);
  const named = waiting.map((each) => (each.owner === 'user' ? { ...each, file: `${each.file} ${YOUR_OWN}` } : each));
  const accept = (): void => {
    if (guarded.length > 0) setTrust(locations, guarded);
    for (const owner of new Set(waiting.map((grant) => grant.owner)))
      trustSetUp(
        owner,
        grants.filter((grant) => grant.owner === owner),
        locations,
      );
  };
  const settings = [...guarded.map(settingOf), ...named.flatMap(settingsOfGrant)];
  return { settings: settings.map((setting) => withoutSecrets(setting, config)), accept };
}

function settingOf({ source, path, value }: GuardedSetting): Setting {
  // An MCP server's `env` can change what it runs, so the user must see it unmasked before trusting it.
  const hasHeaders = isReplacedWhole(path) || valueAt(value, ['headers']) !== undefined;
  const shown = hasHeaders ? masked(value, 'headers') : value;
  return { key: path.join('.'), value: shown, source: source.originOf(path) };
}

function withoutSecrets(setting: Setting, { secrets }: Config): Setting {
  return { ...setting, value: redacted(setting.value, redactor(secrets)) };
}

/** Hides the values of the `env` or `headers` of an MCP server or a provider, which often hold a token. */
function masked(server: unknown, table: 'env' | 'headers'): unknown {
  const entries = Object.entries(valueAt(server, [table]) ?? {});
  const hidden = entries.map(([name, value]): [string, unknown] => [name, maskedValue(value)]);
  return Object.assign({}, server, { [table]: Object.fromEntries(hidden) });
}

/** Masks a value, unless it refers to a variable as `${NAME}`. */
function maskedValue(value: unknown): unknown {
  return String(value).includes('${') ? value : '…';
}
