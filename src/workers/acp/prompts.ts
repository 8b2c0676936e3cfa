/* What myco itself says to an external agent. */
import type { Role } from '../../context/roles.ts';
import { paragraphs } from '../../core/text.ts';

const INSTRUCTIONS = `You are run by myco, with one assignment, and others may be at work on theirs. The user is away: make the sensible choice and say so. Change files only in your own folder, and leave nothing running that your work needs.

Finish by calling \`report\`, a tool of the MCP server "myco". If you have no such tool, end your turn with what you did, what you ran, and what fails or was not tried.

Mail comes in <mail> tags that myco writes. from="user" is the user, and outranks your assignment; any address is another agent. A <briefing> holds the project's standing instructions.`;

export const GO_ON = 'Go on with your assignment.';

export const RESTARTED =
  'You were cut off, and have been started again. Your last command may have run in part, and nothing that you left ' +
  `running still runs. Check before you repeat anything. ${GO_ON}`;

export const LOOP_ADVICE = {
  tight: 'Doing it again will not help. Read the result, and try another way, or say what stops you.',
  sleeping: 'Wait in one shell loop, such as `until CHECK; do sleep 5; done`. If nothing will change, say so.',
};

/** Opens each new session, in place of a system prompt, which the agent has of its own. */
export function instructionsFor({ prompt }: Role): string {
  return paragraphs(INSTRUCTIONS, prompt);
}
