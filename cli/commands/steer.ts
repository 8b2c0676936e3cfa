import type { Command } from 'commander';
import { findSession } from '../../src/index.ts';
import { AGENT_ARGUMENT, withSessionFlags, type SessionFlags } from '../flags.ts';
import { print, printJson } from '../output.ts';
import { deliveredTo } from '../wording.ts';

export function addSteer(program: Command): void {
  withSessionFlags(program.command('steer'))
    .description('send an agent a message, which it reads before its next model call')
    .argument('<agent>', AGENT_ARGUMENT)
    .argument('<text...>', 'what to say')
    .option('--interrupt', "also interrupt the agent's current model or tool call")
    .action(async (agent: string, words: string[], _flags: unknown, command: Command) => {
      const { session, json, interrupt } = command.optsWithGlobals<SessionFlags & { interrupt?: boolean }>();
      const handle = await findSession({ session });
      const agents = await handle.steer(agent, words.join(' '), { interrupt });
      if (json) printJson({ session: handle.id, agents });
      else print(deliveredTo(agents));
    });
}
