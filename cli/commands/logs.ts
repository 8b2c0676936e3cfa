import type { Command } from 'commander';
import { findSession } from '../../src/index.ts';
import { AGENT_ARGUMENT, withSessionFlags, type SessionFlags } from '../flags.ts';
import { print, printJson } from '../output.ts';
import { painter } from '../tui/text.ts';
import { transcriptEntry } from '../tui/transcript.ts';

export function addLogs(program: Command): void {
  withSessionFlags(program.command('logs'))
    .description("show an agent's transcript")
    .argument('[agent]', AGENT_ARGUMENT, '/')
    .option('-f, --follow', 'keep printing until the agent ends')
    .action(async (agent: string, _flags: unknown, command: Command) => {
      const { session, json, follow } = command.optsWithGlobals<SessionFlags & { follow?: boolean }>();
      const paint = painter(process.stdout);
      let isReviewer = false;
      for await (const event of (await findSession({ session })).log(agent, { follow })) {
        if (!process.stdout.writable) return;
        if (event.type === 'agent.spawned') isReviewer = event.isReviewer ?? false;
        const entry = json ? undefined : transcriptEntry(event, paint, isReviewer);
        if (json) printJson(event);
        else if (entry) print(entry);
      }
    });
}
