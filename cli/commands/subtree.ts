import type { Command } from 'commander';
import { findSession } from '../../src/index.ts';
import { AGENT_ARGUMENT, withSessionFlags, type SessionFlags } from '../flags.ts';
import { print, printJson } from '../output.ts';

const COMMANDS = [
  ['pause', 'Paused', 'let an agent and all below it finish their current step, and start no other'],
  ['unpause', 'Unpaused', 'let an agent and all below it carry on'],
  ['cancel', 'Cancelled', 'stop an agent and all below it, with their processes'],
] as const;

export function addSubtreeCommands(program: Command): void {
  for (const [name, pastTense, description] of COMMANDS) {
    withSessionFlags(program.command(name))
      .description(description)
      .argument('[agent]', AGENT_ARGUMENT, '/')
      .action(async (wanted: string, _flags: unknown, command: Command) => {
        const { session, json } = command.optsWithGlobals<SessionFlags>();
        const handle = await findSession({ session });
        const agent = await handle[name](wanted);
        if (json) printJson({ session: handle.id, agent });
        else print(`${pastTense} ${agent === '/' ? `session ${handle.id}` : agent}.`);
      });
  }
}
