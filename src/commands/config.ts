import { loadConfig, type Config } from '../config/config.ts';
import { isAdditive, isReplacedWhole } from '../config/layer.ts';
import { locate } from '../config/locations.ts';
import { leavesOf, valueAt, type Path } from '../config/toml-tables.ts';
import { setTrust, type GuardedSetting } from '../config/trust.ts';
import { redacted, redactor } from '../core/secrets.ts';
import type { Surroundings } from '../session/options.ts';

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
  return {
    settings: shown.map((setting) => withoutSecrets(setting, config)),
    ignored: config.isTrusted ? [] : config.guarded.map((guarded) => withoutSecrets(settingOf(guarded), config)),
    warnings: config.warnings,
  };
}

/** Trusts the project's settings as they are now, or with `revoke` withdraws the trust. Returns the settings that need trust. */
export function trustProject({ revoke }: { revoke: boolean }): Setting[] {
  const locations = locate(process.cwd(), process.env);
  const config = loadConfig(locations, process.env, {});
  setTrust(locations, revoke ? [] : config.guarded);
  return config.guarded.map((guarded) => withoutSecrets(settingOf(guarded), config));
}

/** The project's settings that wait for trust. `accept` trusts exactly these, even if the files have changed meanwhile. */
export function pendingTrust({ cwd = process.cwd(), env = process.env }: Surroundings): {
  settings: Setting[];
  accept: () => void;
} {
  const locations = locate(cwd, env);
  const config = loadConfig(locations, env, {});
  const guarded = config.isTrusted ? [] : config.guarded;
  const settings = guarded.map((each) => withoutSecrets(settingOf(each), config));
  return { settings, accept: () => setTrust(locations, guarded) };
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

/** A value that refers to a variable is shown. */
function maskedValue(value: unknown): unknown {
  return String(value).includes('${') ? value : '…';
}
