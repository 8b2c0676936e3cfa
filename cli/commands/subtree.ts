import type { Command } from 'commander';
import { findSession } from '../../src/index.ts';
import { AGENT_ARGUMENT, withSessionFlags, type SessionFlags } from '../flags.ts';
import { print, printJson } from '../output.ts';

const COMMANDS = [
  {
    name: 'pause',
    done: 'Paused',
    description: 'let an agent and all below it finish their current step, and start no other',
  },
  { name: 'unpause', done: 'Unpaused', description: 'let an agent and all below it carry on' },
  { name: 'cancel', done: 'Cancelled', description: 'stop an agent and all below it, with their processes' },
] as const;

export function addSubtreeCommands(program: Command): void {
  for (const { name, done, description } of COMMANDS) {
    withSessionFlags(program.command(name))
      .description(description)
      .argument('[agent]', AGENT_ARGUMENT, '/')
      .action(async (wanted: string, _flags: unknown, command: Command) => {
        const { session, json } = command.optsWithGlobals<SessionFlags>();
        const handle = await findSession({ session });
        const agent = await handle[name](wanted);
        if (json) printJson({ session: handle.id, agent });
        else print(`${done} ${agent === '/' ? `session ${handle.id}` : agent}.`);
      });
  }
}
