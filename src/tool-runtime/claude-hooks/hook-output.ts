/* Reads the JSON that a hook prints, in Claude Code's form. myco's own hooks may print it too. */
import * as z from 'zod';
import { parseJson } from '../../core/json.ts';

// A text field of the wrong type is ignored, so that it does not invalidate a decision in the same output.
const words = z.string().optional().catch(undefined);
const fields = {
  permissionDecision: z.unknown().optional(),
  permissionDecisionReason: words,
  additionalContext: words,
  updatedInput: z.unknown().optional(),
};
const outputSchema = z.object({
  ...fields,
  continue: z.unknown().optional(),
  stopReason: words,
  systemMessage: words,
  decision: words,
  reason: words,
  hookSpecificOutput: z.object(fields).optional().catch(undefined),
});

/** What a hook asks for. `block`, `ask` and `stop` each hold the hook's reason, which may be empty. */
export interface HookOutput {
  block?: string;
  ask?: string;
  stop?: string;
  /** For the model. */
  context?: string;
  /** For the user. */
  message?: string;
}

/** Undefined if the output is plain text. JSON on the last line counts, since a script may log before it. */
export function readHookOutput(stdout: string): HookOutput | undefined {
  const printed = stdout.trim();
  const output =
    parseJson(printed, outputSchema) ?? parseJson(printed.slice(printed.lastIndexOf('\n{') + 1), outputSchema);
  if (!output) return undefined;
  const { permissionDecision, permissionDecisionReason, additionalContext, updatedInput } = {
    ...output,
    ...output.hookSpecificOutput,
  };
  const reason = permissionDecisionReason ?? output.reason ?? '';
  const decisions = [permissionDecision, output.decision].map((each) =>
    typeof each === 'string' ? each.toLowerCase() : each,
  );
  const isUnclear = Boolean(decisions[0]) && decisions[0] !== 'allow' && decisions[0] !== 'deny';
  const answer: HookOutput = {
    ...(updatedInput ? { ask: 'it would change the call, which myco runs only as it is' } : {}),
    ...((isUnclear || decisions.includes('ask')) && { ask: reason }),
    ...((decisions.includes('deny') || decisions.includes('block')) && { block: reason }),
    ...(output.continue === false && { stop: output.stopReason ?? '' }),
    ...(additionalContext && { context: additionalContext }),
    ...(output.systemMessage && { message: output.systemMessage }),
  };
  return answer;
}
