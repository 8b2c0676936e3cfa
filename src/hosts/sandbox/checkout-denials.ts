/* Explains the denials that only the root of a chat meets, since only it commits and pushes from the user's checkout. */
import { isRefusedWrite } from './denials.ts';

/** Ends the note of a denial for an agent that may ask to leave the sandbox. */
export const ASK_ENDING =
  ' If the task needs it, run that one command again with `unconfined: true` and a `reason`, which asks the user.]';

const GIT_KEPT = "The sandbox keeps git's config, hooks, worktrees and list of submodules as they are.";
const SETTINGS_KEPT = 'The sandbox keeps the settings of myco and of other agents as they are';
const SETTINGS_NAME = String.raw`\.(myco|claude|codex|gemini|cursor|opencode|mcp\.json|envrc)`;
const SIGNS: [RegExp, string][] = [
  [
    /gpg failed to sign|failed to write commit object|Couldn't (load public key|get agent socket)/,
    'The sandbox hides the keys that sign commits.',
  ],
  [
    /Permission denied \(publickey|Host key verification failed|could not read (Username|Password)|gh auth login/,
    "The sandbox hides the user's credentials.",
  ],
  [/could not (write|lock) config file/, GIT_KEPT],
];
/** The paths in the checkout that cannot be written, each with the reason. */
const KEPT_PATHS: [RegExp, string][] = [
  [/\.git\/(config|hooks|modules|worktrees|commondir)/, GIT_KEPT],
  [/\.git\b/, 'The sandbox lets no repository be made or replaced here.'],
  [new RegExp(String.raw`(${SETTINGS_NAME}|\bopencode\.jsonc?)\b`), `${SETTINGS_KEPT}.`],
];
/** The error that a command gets when it removes or replaces one of `KEPT_PATHS`. */
const BUSY = /resource busy/i;
const LONGEST_LINE = 1000;

/** `git push -u` and `git switch --track` exit with 0, and say that the branch now tracks, when they cannot record that. */
const UNSAVED_CONFIG = /^error: could not (write|lock) config file /m;
const CONFIG_KEPT =
  "The sandbox keeps git's config as it is, so that setting, such as a branch's upstream, was not saved.";
/** `git switch` also exits with 0 when it cannot write a tracked file. The stale file then looks like an uncommitted edit. */
const UNSWITCHED_FILE = new RegExp(
  String.raw`^error: unable to (unlink old|unlink|create file) '?\S*${SETTINGS_NAME}\b`,
  'm',
);
const SETTINGS_NOT_SWITCHED = `${SETTINGS_KEPT}, so git could not update those files. Do not commit them: \`git restore\` brings them up to date.`;

export function explainCheckoutDenial(output: string, hasFailed: boolean): string | undefined {
  if (UNSWITCHED_FILE.test(output)) return SETTINGS_NOT_SWITCHED;
  if (!hasFailed && UNSAVED_CONFIG.test(output)) return CONFIG_KEPT;
  const lines = output.split('\n').map((line) => line.slice(0, LONGEST_LINE));
  // A refused write counts even if the command succeeds, since a command may carry on after the error.
  const refused = lines.filter((line) => isRefusedWrite(line) || (hasFailed && BUSY.test(line)));
  return (hasFailed ? firstShown(SIGNS, lines) : undefined) ?? firstShown(KEPT_PATHS, refused);
}

function firstShown(signs: [RegExp, string][], lines: string[]): string | undefined {
  return signs.find(([sign]) => lines.some((line) => sign.test(line)))?.[1];
}
