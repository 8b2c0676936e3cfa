/* Decides which of a project's settings need the user's trust, and stores that trust. */
import { createHash } from 'node:crypto';
import { mkdirSync, readFileSync, rmSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { writeAtomically } from '../core/atomic-write.ts';
import { orElse } from '../core/errors.ts';
import { AGENT_PREFIX } from './agent-profiles.ts';
import type { Layer, ConfigSource } from './layer.ts';
import { projectKey, type Locations } from './locations.ts';
import { leavesOf, valueAt, type Path } from './toml-tables.ts';

/** The settings that a project may set without trust. This is an allow-list, so a new setting needs trust by default. */
const HARMLESS = [
  /^(effort|limits\..*|follow\..*|search\.ignore|approvals\.(ask|denied_commands)|browse\.timeout_seconds)$/,
  /^models\..*\.(context_window|max_output_tokens|thinking|images)$/,
  /^shell\.(timeout_seconds|output_tokens)$/,
  /^orchestrate\.(protect|gate_seconds|gate_jobs|batch|reuse_worktrees)$/,
];

/** Values that a project may set without trust, because they only make myco stricter. */
const STRICTEST: Record<string, unknown> = {
  'sandbox.mode': 'on',
  'sandbox.network': false,
  'approvals.unattended': 'deny',
  'memory.enabled': false,
  'orchestrate.strict': true,
  'orchestrate.fail_first': 'require',
};

/** A setting of a project that could run a command, redirect a key or loosen a guard. */
export interface GuardedSetting {
  source: ConfigSource;
  path: Path;
  value: unknown;
}

export function guardedSettings(source: ConfigSource): GuardedSetting[] {
  const isWhole = ([table = '', ...rest]: Path): boolean =>
    ['providers', 'agents', 'hosts', 'mcp'].includes(String(table))
      ? rest.length === 1
      : table === 'models' && rest.length === 2;
  return leavesOf(source.layer, isWhole)
    .map((path) => ({ source, path, value: valueAt(source.layer, path) }))
    .filter(({ path, value }) => !isHarmless(path.join('.'), value, source.layer));
}

function isHarmless(key: string, value: unknown, { model }: Layer): boolean {
  // A `script/` model needs trust: its replies come from a file, so the project could make them run any command.
  // So does an external agent, which would run the project's hooks with its sign-in in reach.
  // A name with no provider needs trust too, since it may be an external agent's.
  if (key === 'model')
    return model?.includes('/') === true && !['script/', AGENT_PREFIX].some((prefix) => model.startsWith(prefix));
  return STRICTEST[key] === value || HARMLESS.some((pattern) => pattern.test(key));
}

/** Whether the user has trusted exactly these values. Changing any guarded setting ends the trust. */
export function isTrusted(locations: Locations, guarded: GuardedSetting[]): boolean {
  return orElse('', () => readFileSync(trustFile(locations), 'utf8')) === digestOf(guarded);
}

export function setTrust(locations: Locations, guarded: GuardedSetting[]): void {
  const file = trustFile(locations);
  if (guarded.length === 0) return rmSync(file, { force: true });
  mkdirSync(dirname(file), { recursive: true, mode: 0o700 });
  writeAtomically(file, Buffer.from(digestOf(guarded)));
}

function trustFile({ home, project }: Locations): string {
  return join(home, 'trust', projectKey(project));
}

function digestOf(guarded: GuardedSetting[]): string {
  const settings = guarded.map(({ path, value }) => JSON.stringify([path, value])).sort();
  return createHash('sha256').update(settings.join('\n')).digest('hex');
}
