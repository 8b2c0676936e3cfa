import * as z from 'zod';
import { failure, type ErrorInfo } from '../core/errors.ts';
import { text } from '../core/messages.ts';
import { endedBy } from '../core/outcome.ts';
import { defineTool } from './tool.ts';

export const reportTool = defineTool({
  name: 'report',
  description: 'Ends your assignment, if any. Say done only if it is complete.',
  input: z
    .object({
      status: z.enum(['done', 'failed', 'blocked']),
      summary: z.string().optional().describe('Required. What you did and checked, and what others must know.'),
      assumptions: z.array(z.string()).optional().describe('Choices made for the user.'),
      follow_ups: z.array(z.string()).optional().describe('Work noticed, and left.'),
      question: z.string().optional().describe('blocked: for the user.'),
      needs: z.array(z.string()).optional().describe('blocked: tasks that must merge first.'),
    })
    .refine(
      ({ status, summary, question, needs }) =>
        status === 'blocked' ? summary || question || needs?.length : summary !== undefined,
      {
        path: ['summary'],
        message: 'it is required',
      },
    ),
  action: ({ status }) => `report ${status}`,
  async run({ status, question, needs = [], summary = question ?? '', assumptions, follow_ups: followUps }) {
    const blockedBy = needs.length > 0 ? { needs } : { question: question || summary };
    const endings = {
      done: { status: 'done', reported: true } as const,
      failed: endedBy(failure('WorkerGaveUp', `The worker reported failure: ${summary}`)),
      blocked: { ...endedBy(needs.length > 0 ? needsError(needs) : questionError(question || summary)), ...blockedBy },
    };
    return {
      content: text('Reported. If later mail changes the outcome, report again.'),
      outcome: { ...endings[status], summary, assumptions, followUps },
    };
  },
});

export function questionError(question: string): ErrorInfo {
  return failure('NeedsAnswer', `The worker asks: ${question}`);
}

function needsError(needs: string[]): ErrorInfo {
  return failure('WorkerGaveUp', `The worker is blocked until ${needs.join(', ')} has merged.`);
}
