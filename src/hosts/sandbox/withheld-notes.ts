/* Says when a secret that was kept from a model's command may be why the command failed. */
import { someOf } from '../../core/text.ts';
import type { Confinement } from '../protocol.ts';

const NOT_SIGNED_IN =
  /\b(E401|ENEEDAUTH|Unauthorized)\b|authentication (failed|required)|no password supplied|(missing|invalid|no) (api.?key|token|credentials)/i;
const REGISTRY_TOOL = /\b(npm|pnpm|yarn|pip|index|registry|maven|gradle|nuget|bundler?)\b/i;

/** The note for a command that names a withheld variable, or that failed to sign in. `failure` is the output of one that failed. */
export function explainWithheld(
  command: string,
  failure: string,
  { isForModel, passEnv }: Confinement,
  secretNames: string[],
): string | undefined {
  if (!isForModel) return undefined;
  const withheld = secretNames.filter((name) => !passEnv.includes(name));
  const words = new Set(`${command} ${failure}`.match(/\w+/g));
  const named = withheld.filter((name) => words.has(name));
  if (named.length > 0) return variablesNote(named);
  if (!NOT_SIGNED_IN.test(failure)) return undefined;
  if (REGISTRY_TOOL.test(failure))
    return "The sandbox keeps a registry's password from a model's commands, though not from `setup` and gates. Listing its file, such as ~/.npmrc, in `sandbox.readable`, or its variable in `shell.pass_env`, would allow it.";
  // Nearly everyone has an SSH agent, and these errors are not about it.
  const suspects = withheld.filter((name) => name !== 'SSH_AUTH_SOCK');
  return suspects.length > 0 ? variablesNote(suspects) : undefined;
}

function variablesNote(names: string[]): string {
  return `The sandbox keeps ${someOf(names)} from a model's commands. Listing a variable in \`shell.pass_env\` would allow it.`;
}
