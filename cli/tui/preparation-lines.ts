import type { PlanOptions, SessionEvent } from '../../src/index.ts';
import { progressLine } from './event-lines.ts';

type Step = Parameters<NonNullable<PlanOptions['onPreparing']>>[0];

const HEADINGS: Record<Step, string> = {
  rehearsal: 'Trying setup, the gates and the hooks.',
  order: 'The planner is checking the order.',
};
const SHOWN: SessionEvent['type'][] = ['check', 'tool.intent', 'agent.retry', 'outage.began', 'outage.ended'];

/** The line for an event before an overnight run, if any. Warnings are left out, since the run repeats them. */
export function preparationLine(step: Step, event: SessionEvent): string | undefined {
  if (event.type === 'session') return HEADINGS[step];
  const isShown = event.type === 'notice' ? event.level === 'info' : SHOWN.includes(event.type);
  const line = isShown ? progressLine(event, false) : undefined;
  return line && `  ${line}`;
}
