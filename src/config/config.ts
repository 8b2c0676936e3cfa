import { join } from 'node:path';
import { describeIssues, MycoError } from '../core/errors.ts';
import { redactor } from '../core/secrets.ts';
import { overlay, readLayer, type Layer } from './layer.ts';
import type { Locations } from './locations.ts';
import { isBuiltInProvider, keyVariables, resolveProviders, type Provider } from './providers.ts';
import { configSchema, type Settings } from './schema.ts';

export interface Config {
  settings: Settings;
  providers: Map<string, Provider>;
  /** The value of every model credential in the environment. */
  secrets: string[];
  /** The environment for hosts, and so for tools and gates: the user's, less those credentials. */
  toolEnv: NodeJS.ProcessEnv;
  warnings: string[];
}

/** Later layers win: the user's file, the project's file, the environment, then `flags`. */
export function loadConfig({ home, project }: Locations, env: NodeJS.ProcessEnv, flags: Layer): Config {
  const warnings: string[] = [];
  const warn = (message: string): void => void warnings.push(message);
  const userFile = join(home, 'config.toml');
  const projectFile = join(project, '.myco', 'config.toml');

  const user = readLayer(userFile, warn);
  const ofProject = projectFile === userFile ? {} : readLayer(projectFile, warn);
  for (const setting of dropKeyAccess(ofProject, user)) {
    warn(`${projectFile}: "${setting}" is ignored, because only ${userFile} may say where a key goes.`);
  }
  for (const setting of dropReach(ofProject)) {
    warn(`${projectFile}: "${setting}" is ignored, because only ${userFile} may add a host or loosen the sandbox.`);
  }

  // A project may ask for more approvals than the user does, and not for fewer.
  const ask = [...(user.approvals?.ask ?? []), ...(ofProject.approvals?.ask ?? [])];
  const layers: Layer[] = [user, ofProject, { approvals: { ask } }, { model: env.MYCO_MODEL || undefined }, flags];
  const merged = configSchema.safeParse(layers.reduce(overlay));
  if (!merged.success) throw new MycoError('UsageInvalid', describeIssues(merged.error));

  const settings = merged.data;
  const providers = resolveProviders(settings, env);
  const variables = keyVariables(providers);
  const secrets = variables.flatMap((name) => env[name]?.trim() || []);
  return { settings, providers, secrets, toolEnv: withoutKeys(env, variables, secrets, settings), warnings };
}

/** A cloned repository must not be able to send the user's keys anywhere. Returns the settings that it removed. */
function dropKeyAccess(project: Layer, user: Layer): string[] {
  const dropped: string[] = [];
  for (const [name, provider] of Object.entries(project.providers ?? {})) {
    if (!provider.api_key_env && !isBuiltInProvider(name) && !user.providers?.[name]) continue;
    delete project.providers?.[name];
    dropped.push(`providers.${name}`);
  }
  if (project.shell?.pass_env) {
    delete project.shell.pass_env;
    dropped.push('shell.pass_env');
  }
  return dropped;
}

/** Nor may it run commands anywhere new, or with fewer limits. Returns the settings that it removed. */
function dropReach(project: Layer): string[] {
  const { hosts = {}, sandbox: { mode, network, writable = [] } = {} } = project;
  project.hosts = undefined;
  project.sandbox = { mode: mode === 'on' ? mode : undefined, network: network === false ? network : undefined };
  return [
    ...Object.keys(hosts).map((name) => `hosts.${name}`),
    ...(mode === 'off' ? ['sandbox.mode'] : []),
    ...(writable.length > 0 ? ['sandbox.writable'] : []),
  ];
}

function withoutKeys(
  env: NodeJS.ProcessEnv,
  variables: string[],
  secrets: string[],
  settings: Settings,
): NodeJS.ProcessEnv {
  const redact = redactor(secrets);
  // A key that was copied into another variable is still a key.
  const holdsKey = (name: string, value = ''): boolean => variables.includes(name) || redact(value) !== value;
  return Object.fromEntries(
    Object.entries(env).filter(([name, value]) => settings.shell.pass_env.includes(name) || !holdsKey(name, value)),
  );
}
