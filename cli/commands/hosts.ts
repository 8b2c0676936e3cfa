import type { Command } from 'commander';
import { listHosts, type HostView } from '../../src/internal.ts';
import { withSessionFlags, type SessionFlags } from '../flags.ts';
import { print, printJson } from '../output.ts';
import { columns, oneLine } from '../tui/text.ts';

export function addHosts(program: Command): void {
  const hosts = program.command('hosts').description('list the hosts, and whether each is up in a session');
  withSessionFlags(hosts).action(async (_flags: unknown, command: Command) => {
    const { session, json } = command.optsWithGlobals<SessionFlags>();
    const views = await listHosts({ session });
    if (json) return printJson(views);
    print(hostLines(views).join('\n'));
  });
}

export function hostLines(views: HostView[]): string[] {
  const rows = views.map(({ name, status, restarts, error }) => [
    oneLine(name),
    status,
    String(restarts),
    oneLine(error ?? ''),
  ]);
  return columns([['HOST', 'STATUS', 'RESTARTS', ''], ...rows]);
}
