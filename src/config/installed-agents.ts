/* Whether this machine has the programs of an external agent, and what to tell the user if it has not. */
import { MycoError } from '../core/errors.ts';
import { findProgram } from '../core/find-program.ts';
import type { AgentProfile } from './agent-profiles.ts';
import type { Config } from './config.ts';

/** `no-adapter` means that the user has the agent itself, but not the program by which myco drives it. */
export type Presence = 'installed' | 'no-adapter' | 'absent';

export function presenceOf({ command, program }: AgentProfile, has: (program: string) => boolean): Presence {
  if (has(command[0])) return 'installed';
  return program !== undefined && has(program) ? 'no-adapter' : 'absent';
}

export function presenceHere(profile: AgentProfile, { toolEnv }: Config): Presence {
  return presenceOf(profile, (program) => findProgram(program, profile.env.PATH ?? toolEnv.PATH) !== undefined);
}

/** `host` is left out for this machine. */
export function notInstalled({ title, command, install }: AgentProfile, host?: string): MycoError {
  const message = `${title} needs ${command[0]}, which is not on the PATH${host ? ` of ${host}` : ''}.`;
  const hint = install ? `Install it: ${install}` : 'Install it, or correct its `command` in the config.';
  return new MycoError('ConfigInvalid', message, { hint });
}
