import { namesAgent, unknownAgentAdvice } from './agent-names.ts';
import type { ParsedTask, PlanSource } from './reader.ts';

const AGENT_BULLET = /^\s*[-*+]\s+\**agent\**\s*:\**(.*)/i;
const MAX_WARNINGS = 5;

/** Warns of each `- agent:` bullet of an open task that was read as text and not as a field. */
export function warnOfUnreadAgents(tasks: ParsedTask[], { outline, agents, diagnostics }: PlanSource): void {
  const unread = tasks.flatMap(({ done, start, end, fields = [] }) =>
    outline.prose.slice(start, done ? start : end).flatMap((text, offset) => {
      const value = AGENT_BULLET.exec(text)?.[1]?.replaceAll('`', '').trim();
      const isRead = fields.some((field) => field.start === start + offset);
      return value && !isRead ? { line: start + offset + 1, value } : [];
    }),
  );
  for (const { line, value } of unread.slice(0, MAX_WARNINGS)) {
    const asField = `As a field, it is a bullet directly under a task's box: "- agent: ${value}".`;
    const advice = namesAgent(value, agents) ? asField : unknownAgentAdvice(value, agents);
    diagnostics.warn(line, `"agent" is read as text here. ${advice}`);
  }
}
