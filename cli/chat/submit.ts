import { MycoError } from '../../src/index.ts';
import { outputLines } from './calls.ts';
import { COMMANDS } from './commands.ts';
import { hanging, paint, safe } from './style.ts';
import type { View } from './view.ts';

const SHELL_LINES = 40;

/** Acts on what the user has typed: a command, a `!command`, or a message. Resolves with false if it was refused. */
export async function submit(view: View, typed: string): Promise<boolean> {
  try {
    // A message may start with a path.
    const [, name, argument = ''] = /^\/([a-z][\w:-]*)(?:\s+(.*))?$/s.exec(typed) ?? [];
    if (name !== undefined) await runCommand(view, name, argument.trim(), typed);
    else if (/^!\s*\S/.test(typed)) runShell(view, typed.slice(1).trim());
    else await send(view, typed);
    return true;
  } catch (error) {
    view.complain(error);
    return false;
  } finally {
    view.hurry();
  }
}

async function runCommand(view: View, name: string, argument: string, typed: string): Promise<void> {
  const command = COMMANDS.find((known) => known.name === (name === 'exit' ? 'quit' : name));
  if (!command && (await view.composer.skills()).some((skill) => skill.name === name)) return send(view, typed);
  if (!command) throw new MycoError('UsageInvalid', `There is no command /${name}.`, { hint: '/help lists them.' });
  await command.run(view, argument);
}

async function send(view: View, text: string): Promise<void> {
  const { composer, focus: agent } = view;
  const names = composer.mentionsIn(text);
  const attachments =
    names.length > 0 ? await asErrand(view, 'Attaching', (signal) => composer.attach(names, signal)) : [];
  view.beginTurn();
  const readers = await (await view.control()).steer({ agent, text, interrupt: false, attachments });
  if (!readers.includes(agent))
    view.say(paint('dim', `Delivered to ${readers.length > 5 ? `${readers.length} agents` : readers.join(', ')}.`));
}

/** It runs beside all else, so that the user can go on typing. */
function runShell(view: View, command: string): void {
  asErrand(view, `! ${command}`, async (signal) => {
    const { words, isError } = await (await view.control()).shell({ command }, signal);
    const { width } = view.display;
    view.say(
      ...hanging(paint('magenta', '!'), safe(command), width),
      ...outputLines({ output: words, isError }, width, SHELL_LINES),
    );
  }).catch((error: unknown) => view.complain(error));
}

async function asErrand<Value>(
  view: View,
  label: string,
  work: (signal: AbortSignal) => Promise<Value>,
): Promise<Value> {
  if (view.errand)
    throw new MycoError('UsageInvalid', 'Your last command is still running.', { hint: 'Esc stops it.' });
  const stop = new AbortController();
  view.errand = { label, stop };
  view.hurry();
  return work(stop.signal).finally(() => (view.errand = undefined));
}

/** On a visit Ctrl-C is the way out, and must not stop what belongs to another. */
export function stopsOnCtrlC(view: View): boolean {
  return (view.errand !== undefined || view.tether.kind !== 'visit') && stopTurn(view);
}

/** Stops the user's own command, or else the turn of a chat's root. Returns whether there was either. */
export function stopTurn(view: View): boolean {
  const { errand, glance, focus: agent } = view;
  if (errand) errand.stop.abort();
  else if (glance.isChat && agent === '/' && glance.agent.isAtWork)
    view.tether.control.interrupt({ agent }).catch((error: unknown) => view.complain(error));
  else return false;
  return true;
}
