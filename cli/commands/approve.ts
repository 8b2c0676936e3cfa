import type { Command } from 'commander';
import { findSession } from '../../src/index.ts';
import { withSessionFlags, type SessionFlags } from '../flags.ts';
import { print, printJson, usageError } from '../output.ts';
import { approvalLines } from '../tui/approvals.ts';
import { painter } from '../tui/text.ts';

const NONE_WAITING = 'No request is waiting for approval.';

type Flags = SessionFlags & { all?: boolean; always?: boolean; reason?: string };

export function addApprovalCommands(program: Command): void {
  const add = (name: 'approve' | 'deny'): Command =>
    withSessionFlags(program.command(name))
      .description(`${name} a tool call that is waiting; with no id, list the waiting calls`)
      .argument('[id]', 'the id of the request')
      .option('--all', 'every request that is waiting')
      .action((id: string | undefined, _flags: unknown, command: Command) =>
        answer(id, name === 'approve', command.optsWithGlobals<Flags>()),
      );
  add('approve').option('--always', 'also let commands that start the same way leave the sandbox, in this project');
  add('deny').option('--reason <text>', 'the reason, which the agent is told');
}

async function answer(
  id: string | undefined,
  allowed: boolean,
  { session, json, all, always, reason }: Flags,
): Promise<void> {
  if (id !== undefined && all) throw usageError('Give an id or --all, not both.');
  if (reason !== undefined && id === undefined && !all) throw usageError('--reason needs an id, or --all.');
  if (always && id === undefined) throw usageError('--always needs an id.');
  const handle = await findSession({ session });
  if (id === undefined && !all) {
    const { approvals } = await handle.tree();
    if (json) return printJson(approvals);
    const lines = approvals.flatMap((approval) => approvalLines(approval, painter(process.stdout)));
    return print(lines.join('\n') || NONE_WAITING);
  }
  const ids = await handle.answer({ id, allowed, reason, always });
  if (json) printJson({ session: handle.id, ids, allowed });
  else print(ids.length > 0 ? `${allowed ? 'Approved' : 'Denied'} ${ids.join(', ')}.` : NONE_WAITING);
}
