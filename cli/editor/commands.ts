/* The chat's slash commands, in an editor. */
import type { SessionUpdate } from '@agentclientprotocol/sdk';
import { MycoError } from '../../src/index.ts';
import type { ChatInputSources, ChatOptions } from '../../src/internal.ts';
import type { SlashContext } from '../chat/commands/command.ts';
import {
  commandNamed,
  messageCommands,
  SLASH_COMMANDS,
  typedCommand,
  withOwnCommands,
} from '../chat/slash-commands.ts';
import { explain, usageError } from '../output.ts';
import type { ChatFollower } from './chat-follower.ts';
import { asCodeBlock } from './updates.ts';

/** An editor does not say how wide its panel is. */
const WIDTH = 100;

const EDITOR_COMMANDS = SLASH_COMMANDS.flatMap((command) => (command.terminalOnly ? [] : command));

export async function commandsUpdate(context: SlashContext): Promise<SessionUpdate> {
  const availableCommands = withOwnCommands(EDITOR_COMMANDS, await messageCommands(context)).map(
    ({ name, description, argument }) => ({ name, description, input: argument ? { hint: argument } : undefined }),
  );
  return { sessionUpdate: 'available_commands_update', availableCommands };
}

/** Runs the command that `typed` is. Resolves with false if it is a message, as a skill or an MCP prompt is. */
export async function runEditorCommand(context: SlashContext, typed: string): Promise<boolean> {
  const wanted = typedCommand(typed);
  if (!wanted) return false;
  const command = await commandNamed(wanted.name, EDITOR_COMMANDS, context);
  if (command === 'message') return false;
  if (command) return command.run(context, wanted.argument).then(() => true);
  throw usageError(`There is no command /${wanted.name} in an editor.`, 'Type / to see the commands.');
}

export function slashContextOf(follower: ChatFollower, sources: ChatInputSources, options: ChatOptions): SlashContext {
  const { chat, conversation, latest } = follower;
  const print = (...lines: string[]): void => conversation.note(asCodeBlock(lines.join('\n')));
  return {
    session: chat,
    sources,
    options,
    latest,
    focus: '/',
    control: async () => chat.control,
    beginTurn: () => undefined,
    print,
    printError: (error) => print(explain(MycoError.from(error))),
    display: {
      width: WIDTH,
      // There is no picker, so the user is shown what they can add to the command.
      async choose(title, choices) {
        print(title, ...choices.map(({ label }) => `  ${label}`));
        return undefined;
      },
    },
  };
}
