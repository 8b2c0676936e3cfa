import { wrapTextWithAnsi } from '@earendil-works/pi-tui';
import { describePermissions } from '../../../src/internal.ts';
import { oneLine } from '../../tui/text.ts';
import { usageError } from '../../output.ts';
import type { View } from '../view.ts';
import type { SlashCommand } from './command.ts';

export const APPROVAL_COMMANDS: SlashCommand[] = [
  {
    name: 'permissions',
    terminalOnly: true,
    description: 'What the agent may do, and what it must ask for',
    async run(view) {
      const lines = await describePermissions({ ...view.options, sandbox: view.latest.terms.sandbox });
      view.print(...lines.flatMap((line) => wrapTextWithAnsi(oneLine(line), view.display.width)));
    },
  },
  {
    name: 'approve',
    terminalOnly: true,
    argument: '[ID|all] [always]',
    description: 'Allow a call that is waiting',
    run(view, words) {
      const id = words.replace(/(^|\s)always$/, '').trim();
      return answerApproval(view, id, { allowed: true, always: id !== words.trim() });
    },
  },
  {
    name: 'deny',
    terminalOnly: true,
    argument: '[ID] [REASON]',
    description: 'Refuse a call that is waiting',
    run(view, words) {
      const [, first = '', rest] = /^(\S*)\s*(.*)$/s.exec(words) ?? [];
      const isId = /^(\d+|all)$/.test(first) || view.latest.approvals.some(({ id }) => id === first);
      return answerApproval(view, isId ? first : '', { allowed: false, reason: (isId ? rest : words) || undefined });
    },
  },
];

/** Approves or denies a request. The id may be left out only while exactly one request is waiting. */
async function answerApproval(
  view: View,
  id: string,
  answer: { allowed: boolean; reason?: string; always?: boolean },
): Promise<void> {
  const ids = view.latest.approvals.map((approval) => approval.id);
  if (!id && ids.length === 0) throw usageError('No request is waiting.', 'One is shown when it comes.');
  if (!id && ids.length > 1) throw usageError(`Requests ${ids.join(', ')} are waiting.`, 'Name one, or write `all`.');
  const control = await view.control();
  for (const each of id && id !== 'all' ? [id] : ids) await control.answer({ id: each, ...answer });
}
