import { usageError } from '../../output.ts';
import type { View } from '../view.ts';
import type { SlashCommand } from './command.ts';

export const APPROVAL_COMMANDS: SlashCommand[] = [
  {
    name: 'approve',
    terminalOnly: true,
    argument: '[ID|all]',
    description: 'Allow a call that is waiting',
    run: (view, id) => answerApproval(view, true, id),
  },
  {
    name: 'deny',
    terminalOnly: true,
    argument: '[ID] [REASON]',
    description: 'Refuse a call that is waiting',
    run(view, words) {
      const [, first = '', rest] = /^(\S*)\s*(.*)$/s.exec(words) ?? [];
      const isId = /^(\d+|all)$/.test(first) || view.latest.approvals.some(({ id }) => id === first);
      return answerApproval(view, false, isId ? first : '', (isId ? rest : words) || undefined);
    },
  },
];

/** Approves or denies a request. The id may be left out only while exactly one request is waiting. */
async function answerApproval(view: View, allowed: boolean, id: string, reason?: string): Promise<void> {
  const ids = view.latest.approvals.map((approval) => approval.id);
  if (!id && ids.length === 0) throw usageError('No request is waiting.', 'One is shown when it comes.');
  if (!id && ids.length > 1) throw usageError(`Requests ${ids.join(', ')} are waiting.`, 'Name one, or write `all`.');
  const control = await view.control();
  for (const each of id && id !== 'all' ? [id] : ids) await control.answer({ id: each, allowed, reason });
}
