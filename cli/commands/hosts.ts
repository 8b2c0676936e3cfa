import type { Command } from 'commander';
import { listHosts } from '../../src/internal.ts';
import { withSessionFlags, type SessionFlags } from '../flags.ts';
import { print, printJson } from '../output.ts';

export function addHosts(program: Command): void {
  const hosts = program.command('hosts').description('list the hosts, and whether a session has each one connected');
  withSessionFlags(hosts).action(async (_flags: unknown, command: Command) => {
    const { session, json } = command.optsWithGlobals<SessionFlags>();
    const views = await listHosts({ session });
    if (json) return printJson(views);
    const { hostLines } = await import('../tui/host-table.ts');
    print(hostLines(views).join('\n'));
  });
}
