import type { Command } from 'commander';
import { findSession } from '../../src/index.ts';
import { withSessionFlags, type SessionFlags } from '../flags.ts';
import { print, printJson } from '../output.ts';

const NAMED = 5;

export function addSteer(program: Command): void {
  withSessionFlags(program.command('steer'))
    .description('send an agent a message, which it reads before its next model call')
    .argument('<agent>', 'its address, or the end of it')
    .argument('<text...>', 'what to say')
    .option('--interrupt', 'cut into its current model or tool call')
    .action(async (agent: string, words: string[], _flags: unknown, command: Command) => {
      const { session, json, interrupt } = command.optsWithGlobals<SessionFlags & { interrupt?: boolean }>();
      const handle = await findSession({ session });
      const agents = await handle.steer(agent, words.join(' '), { interrupt });
      if (json) printJson({ session: handle.id, agents });
      else print(`Delivered to ${agents.length > NAMED ? `${agents.length} agents` : agents.join(', ')}.`);
    });
}
