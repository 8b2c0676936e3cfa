/* Explains the denials that only the root of a chat meets, since only it commits and pushes from the user's checkout. */

/** Ends the note of a denial for an agent that may ask to leave the sandbox. */
export const ASK_ENDING =
  ' If the task needs it, run that one command again with `unconfined: true` and a `reason`, which asks the user.]';

const SIGNS: [RegExp, string][] = [
  [
    /gpg failed to sign|failed to write commit object|Couldn't (load public key|get agent socket)/,
    'The sandbox hides the keys that sign commits.',
  ],
  [
    /Permission denied \(publickey|Host key verification failed|could not read (Username|Password)|gh auth login/,
    "The sandbox hides the user's credentials.",
  ],
  [
    /could not (write|lock) config file|\.git\/(config|hooks|modules|worktrees|commondir).*(Read-only|resource busy|not permitted)/,
    "The sandbox keeps git's config, hooks, worktrees and list of submodules as they are.",
  ],
  [/\.git\b.*(Read-only file system|resource busy)/, 'The sandbox lets no repository be made or replaced here.'],
  [
    /\.(myco|claude|codex|gemini|cursor|mcp\.json)\b.*(read-only file system|resource busy)|EROFS.*\.(myco|claude|codex|mcp\.json)\b/i,
    'The sandbox keeps the settings of myco and of other agents as they are.',
  ],
];
const LONGEST_LINE = 1000;

/** `git push -u` and `git switch --track` exit with 0, and say that the branch now tracks, when they cannot record that. */
const UNSAVED_CONFIG = /^error: could not (write|lock) config file /m;
const CONFIG_KEPT =
  "The sandbox keeps git's config as it is, so that setting, such as a branch's upstream, was not saved.";
/** `git switch` exits with 0 too when it cannot write a tracked file, which then looks like an edit that undoes the branch's. */
const UNSWITCHED_FILE =
  /^error: unable to (unlink old|unlink|create file) '?\S*\.(myco|claude|codex|gemini|cursor|opencode|mcp\.json|envrc)\b/m;
const SETTINGS_KEPT =
  'The sandbox keeps the settings of myco and of other agents as they are, so git could not update those files. Do not commit them: `git restore` brings them up to date.';

export function explainCheckoutDenial(output: string, hasFailed: boolean): string | undefined {
  if (UNSWITCHED_FILE.test(output)) return SETTINGS_KEPT;
  if (!hasFailed) return UNSAVED_CONFIG.test(output) ? CONFIG_KEPT : undefined;
  const lines = output.split('\n').map((line) => line.slice(0, LONGEST_LINE));
  return SIGNS.find(([sign]) => lines.some((line) => sign.test(line)))?.[1];
}
