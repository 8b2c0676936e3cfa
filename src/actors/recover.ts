import { callsOf, textOf } from '../core/messages.ts';
import { approvalRequests } from './act.ts';
import type { ThinkResult } from './machine.ts';
import type { AgentContext } from './context.ts';
import { wholeAnswer } from './think.ts';

/** Finds what the agent's last reply before a crash still asks for, so that the reply is not requested again. */
export function recoverStep(self: AgentContext): ThinkResult {
  const { messages, outcome } = self.transcript;
  const last = messages.findLast((message) => message.role !== 'tool');
  const hasReplied = self.spec.history.slice(self.spec.resumesFrom).some(({ type }) => type === 'reply');
  if (!hasReplied || last?.role !== 'assistant' || last.stop === 'cut' || last.stop === 'refused') return {};
  if (callsOf(last).length === 0) {
    return last.stop === 'complete' && textOf(last.parts).trim()
      ? { outcome: { status: 'done', summary: wholeAnswer(messages), reported: false } }
      : {};
  }
  const calls = self.transcript.unanswered();
  return { calls, needsApproval: approvalRequests(self, calls).length > 0, outcome };
}
