import { fallBackTo } from '../../src/internal.ts';
import { usageError } from '../output.ts';
import { deliveredTo } from '../wording.ts';
import { outputLines } from './output-lines.ts';
import { commandNamed, nearestCommand, SLASH_COMMANDS, typedCommand } from './slash-commands.ts';
import { wrapWithBullet, paint, sanitize } from './style.ts';
import type { View } from './view.ts';

const MAX_SHELL_LINES = 40;
const NO_MEMORY_SHORTCUT = '# is no shortcut here. To keep a note, say "remember that…", or see /memory.';

/** Acts on what the user has typed: a command, a `!command`, or a message. Resolves with false if it was refused. */
export async function submit(view: View, typed: string): Promise<boolean> {
  try {
    const command = typedCommand(typed === '?' ? '/help' : typed);
    if (command) await runCommand(view, command.name, command.argument, typed);
    else if (/^!\s*\S/.test(typed)) runShell(view, typed.slice(1).trim());
    else await sendMessage(view, typed);
    return true;
  } catch (error) {
    view.printError(error);
    return false;
  } finally {
    view.pollNow();
  }
}

async function runCommand(view: View, name: string, argument: string, typed: string): Promise<unknown> {
  const command = await commandNamed(name, SLASH_COMMANDS, view);
  if (command) return command === 'message' ? sendMessage(view, typed) : command.run(view, argument);
  const nearest = await nearestCommand(name, view);
  throw usageError(`There is no command /${name}.`, `${nearest ? `Did you mean /${nearest}? ` : ''}/help lists them.`);
}

async function sendMessage(view: View, text: string): Promise<void> {
  const { sources, focus: agent } = view;
  const names = [...sources.mentionsIn(text), ...sources.imagesIn(text)];
  const attachments =
    names.length > 0 ? await view.runLocally('Attaching', (signal) => sources.attach(names, signal)) : [];
  view.beginTurn();
  const control = await view.control();
  const waiting = view.latest.approvals.filter((approval) => approval.agent === agent);
  const readers = await control.steer({ agent, text, interrupt: false, attachments });
  // An agent reads no mail while it waits for approval, so its requests are denied, once the message is there for it to read.
  for (const { id } of waiting) await control.answer({ id, allowed: false, reason: text }).catch(fallBackTo(undefined));
  if (!readers.includes(agent)) view.print(paint('dim', deliveredTo(readers)));
  if (/^#(?![#\d]).*$/.test(text)) view.print(paint('dim', NO_MEMORY_SHORTCUT));
}

/** Runs the user's `!command` in the background, so that the user can keep typing. */
function runShell(view: View, command: string): void {
  view
    .runLocally(`! ${command}`, async (signal) => {
      const { words, isError } = await (await view.control()).shell({ command }, signal);
      view.show({
        startsTurn: true,
        draw: (layout) => [
          ...wrapWithBullet(paint('magenta', '!'), sanitize(command), layout.width),
          ...outputLines({ output: words, isError }, layout, MAX_SHELL_LINES),
        ],
      });
    })
    .catch((error: unknown) => view.printError(error));
}

/** Handles Ctrl-C as `stopTurn` does, but never interrupts the agent of an attached session, where Ctrl-C means "leave". */
export function stopsOnCtrlC(view: View): boolean {
  return (view.localAction !== undefined || view.session.kind !== 'attached') && stopTurn(view);
}

/** Stops the user's `!command`, or else the turn of a chat's root. Returns whether there was anything to stop. */
export function stopTurn(view: View): boolean {
  const { localAction, latest, focus: agent } = view;
  if (localAction) localAction.stop.abort();
  else if (latest.isChat && agent === '/' && latest.agent.isAtWork)
    view.session.control.interrupt({ agent }).catch((error: unknown) => view.printError(error));
  else return false;
  return true;
}
