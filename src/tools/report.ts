import * as z from 'zod';
import { failure } from '../core/errors.ts';
import { text } from '../core/messages.ts';
import { endedBy } from '../core/outcome.ts';
import { defineTool } from './tool.ts';

export const reportTool = defineTool({
  name: 'report',
  description:
    'Ends an assignment that another agent or a plan gave you. Say done only if the work is complete; otherwise say failed, and why.',
  input: z.object({
    status: z.enum(['done', 'failed']),
    summary: z.string().describe('What you did, how you checked it, and what those who build on it must know.'),
    assumptions: z.array(z.string()).optional().describe('Choices that you made for the user, who may want others.'),
    follow_ups: z.array(z.string()).optional().describe('Work that you noticed, and left.'),
  }),
  action: ({ status }) => `report ${status}`,
  async run({ status, summary, assumptions, follow_ups: followUps }) {
    const ending =
      status === 'done'
        ? { status, reported: true }
        : endedBy(failure('WorkerGaveUp', `The worker reported failure: ${summary}`));
    return {
      content: text('Reported. If later mail changes the outcome, report again.'),
      outcome: { ...ending, summary, assumptions, followUps },
    };
  },
});
