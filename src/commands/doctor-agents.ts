/* The checks of `myco doctor` on external agents. They look for programs, and start none of them. */
import type { AgentProfile } from '../config/agent-profiles.ts';
import type { Config } from '../config/config.ts';
import { notInstalled, presenceHere, presenceOf, type Presence } from '../config/installed-agents.ts';
import type { Host } from '../hosts/host.ts';
import { ok, type Diagnosis } from './diagnosis.ts';

const LIST_SECONDS = 30;
/** Prints each of its arguments that is a program, on a line of its own. */
const LIST_PROGRAMS = `for name; do
  case $name in '~/'*) path=$HOME/\${name#??} ;; *) path=$name ;; esac
  if command -v "$path" >/dev/null; then echo "$name"; fi
done`;

/** One finding for each agent that is on this machine, in the config, or `chosen`. Only the chosen one can fail. */
export function diagnoseAgents(config: Config, chosen: string | undefined): Diagnosis[] {
  return [...config.agents.values()].flatMap((profile) => {
    const presence = presenceHere(profile, config);
    const isChosen = profile.name === chosen;
    if (presence === 'absent' && !isChosen && !(profile.name in config.settings.agents)) return [];
    const finding = findingOf(profile, presence);
    return isChosen && presence !== 'installed' ? { ...finding, status: 'failed' } : finding;
  });
}

/** One finding for each agent that is on `host`, or is `chosen`. */
export async function diagnoseAgentsOn(
  host: Host,
  { agents }: Config,
  chosen: string | undefined,
): Promise<Diagnosis[]> {
  const profiles = [...agents.values()];
  const programs = profiles.flatMap(({ command, program }) => [command[0], ...(program ? [program] : [])]);
  const { stdout } = await host.api.exec({
    argv: ['sh', '-c', LIST_PROGRAMS, 'sh', ...programs],
    cwd: '/',
    timeoutSeconds: LIST_SECONDS,
  });
  const found = stdout.split('\n');
  return profiles.flatMap((profile) => {
    const presence = presenceOf(profile, (program) => found.includes(program));
    return presence === 'absent' && profile.name !== chosen ? [] : findingOf(profile, presence, host.name);
  });
}

function findingOf(profile: AgentProfile, presence: Presence, host?: string): Diagnosis {
  const name = `agent ${profile.name}${host ? ` on ${host}` : ''}`;
  if (presence === 'installed')
    return { name, ...ok(`${profile.title} is installed. \`--agent ${profile.name}\` runs a plan with it.`) };
  const { message, hint } = notInstalled(profile, host);
  return { name, status: 'warning', message, fix: hint };
}
