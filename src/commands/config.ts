import { loadConfig, type Config } from '../config/config.ts';
import { isAdditive, isReplacedWhole } from '../config/layer.ts';
import { locate } from '../config/locations.ts';
import { leavesOf, valueAt, type Path } from '../config/tables.ts';
import { setTrust, type GuardedSetting } from '../config/trust.ts';
import { redacted, redactor } from '../core/secrets.ts';
import type { Surroundings } from '../session/options.ts';

export interface Setting {
  key: string;
  value: unknown;
  /** `FILE:LINE`, a variable, or `default`. A list that layers add to has several. */
  source: string;
}

export interface Configuration {
  settings: Setting[];
  /** The project's settings that are waiting for trust. */
  ignored: Setting[];
  warnings: string[];
}

export function describeConfig({ cwd = process.cwd(), env = process.env }: Surroundings = {}): Configuration {
  const config = loadConfig(locate(cwd, env), env, {});
  const sourceOf = (path: Path): string => {
    const setters = config.sources.filter(({ layer }) => valueAt(layer, path) !== undefined);
    return (
      (isAdditive(path) ? setters : setters.slice(-1)).map(({ originOf: placeOf }) => placeOf(path)).join(', ') ||
      'default'
    );
  };
  const moved = [...config.providers.values()].flatMap(({ name, baseUrl, baseUrlVariable: movedBy }) =>
    movedBy ? { key: `providers.${name}.base_url`, value: baseUrl, source: `$${movedBy}` } : [],
  );
  const settings = leavesOf(config.settings, isReplacedWhole).map((path) => {
    const [key, value] = [path.join('.'), valueAt(config.settings, path)];
    return {
      key,
      value: isReplacedWhole(path) ? masked(masked(value, 'env'), 'headers') : value,
      source: sourceOf(path),
    };
  });
  const shown = [...settings.filter(({ key }) => !moved.some((other) => other.key === key)), ...moved];
  return {
    settings: shown.map((setting) => withoutKeys(setting, config)),
    ignored: config.isTrusted ? [] : config.guarded.map((guarded) => withoutKeys(settingOf(guarded), config)),
    warnings: config.warnings,
  };
}

/** Trusts the project's settings as they are now, or with `revoke` withdraws the trust. Returns the settings that need trust. */
export function trustProject({
  cwd = process.cwd(),
  env = process.env,
  revoke,
}: Surroundings & { revoke?: boolean } = {}): Setting[] {
  const locations = locate(cwd, env);
  const config = loadConfig(locations, env, {});
  setTrust(locations, revoke ? [] : config.guarded);
  return config.guarded.map((guarded) => withoutKeys(settingOf(guarded), config));
}

function settingOf({ source, path, value }: GuardedSetting): Setting {
  // An MCP server's `env` can change what it runs, so the user must see it unmasked before trusting it.
  return {
    key: path.join('.'),
    value: isReplacedWhole(path) ? masked(value, 'headers') : value,
    source: source.originOf(path),
  };
}

function withoutKeys(setting: Setting, { secrets }: Config): Setting {
  return { ...setting, value: redacted(setting.value, redactor(secrets)) };
}

/** Hides the values of an MCP server's `env` or `headers`, which often hold a token. A value that refers to a variable is shown. */
function masked(server: unknown, table: 'env' | 'headers'): unknown {
  const entries = Object.entries(valueAt(server, [table]) ?? {});
  const hidden = entries.map(([name, value]): [string, unknown] => [name, String(value).includes('${') ? value : '…']);
  return Object.assign({}, server, { [table]: Object.fromEntries(hidden) });
}
