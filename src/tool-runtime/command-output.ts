/* The text that tells an agent how its commands, shells and jobs went. */
import { startOf } from '../core/cuts.ts';
import type { Exit, JobUpdate } from '../hosts/protocol.ts';
import type { Answer } from '../tools/host-tool-contract.ts';

export function answerOf(output: string, note: string | undefined, isError = note !== undefined): Answer {
  return { words: [output.trimEnd(), note].filter(Boolean).join('\n') || '(no output)', isError };
}

export function failureNoteOf({ ending, exitCode }: Exit, timeoutSeconds: number): string | undefined {
  if (ending === 'timeout')
    return `[Timed out after ${timeoutSeconds} s, and was killed. timeout_seconds sets the limit.]`;
  if (ending === 'cancelled') return '[Interrupted, and killed before it finished.]';
  return exitCode === 0 ? undefined : `[Exit code ${exitCode}]`;
}

/** The answer to a command in a named shell, after a wait of at most `seconds`. */
export function shellAnswer({ output, state, exit }: JobUpdate, seconds: number): Answer {
  if (state === 'running') {
    const note = `[Timed out after ${seconds} s, and still running. \`job\` reads it and sends it input. The next command in this shell interrupts it.]`;
    return answerOf(output, note);
  }
  const failureNote = exit ? failureNoteOf(exit, seconds) : '[Not run.]';
  if (state === 'idle') return answerOf(output, failureNote);
  const note = '[The shell has ended, with its folder and variables. The next command starts a new one.]';
  return answerOf(output, [failureNote, note].filter(Boolean).join('\n'), failureNote !== undefined);
}

/** The answer of the `job` tool. A job that has failed does not make the call an error. */
export function jobAnswer(id: string, { output, state, exit }: JobUpdate): Answer {
  const idle = `is idle${exit ? `, after exit code ${exit.exitCode}` : ''}`;
  const status = state === 'ended' && exit ? howItEnded(exit) : state === 'idle' ? idle : 'is running';
  return answerOf(output, `[${id} ${status}.]`, false);
}

export function jobEndText(id: string, command: string, exit: Exit, tail: string): string {
  const output = tail.trim()
    ? `The end of its output, of which \`job\` reads more:\n\n<output>\n${tail.trimEnd()}\n</output>`
    : 'It printed nothing.';
  return `${id}, \`${startOf(command, 200)}\`, ${howItEnded(exit)}. ${output}`;
}

function howItEnded({ ending, exitCode }: Exit): string {
  if (ending === 'exited') return `ended with exit code ${exitCode}`;
  return ending === 'timeout' ? 'timed out, and was killed' : 'was stopped';
}
