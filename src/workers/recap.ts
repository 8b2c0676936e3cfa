/* Tells a worker what has happened so far, when it cannot have the conversation itself: that of another kind of worker, or a lost one. */
import { AGENT_PREFIX } from '../config/agent-profiles.ts';
import { MYCO } from '../core/address.ts';
import { clipped, text, textOf } from '../core/messages.ts';
import { paragraphs } from '../core/text.ts';
import type { TranscriptEntry } from '../rollout/records.ts';
import type { WorkerSpec } from './worker.ts';

const MOST_STEPS = 40;
const LONGEST_STEP = 300;

/** All that the agent has been told, and the last things that it has said and done. */
export function recap(history: TranscriptEntry[]): string {
  const told = history.flatMap((entry) =>
    'content' in entry && entry.type !== 'tool.result' ? textOf(entry.content) : [],
  );
  const steps = history.flatMap((entry) => {
    if (entry.type === 'tool.intent') return `- Called: ${entry.action}`;
    const words = entry.type === 'reply' ? textOf(entry.parts).trim() : '';
    return words ? `- Said: ${clipped(words, LONGEST_STEP)}` : [];
  });
  const done =
    'Work on this has begun, in a conversation that you do not have. The files are as it left them, and its last call ' +
    'may not have finished. These were its last steps:';
  return paragraphs(...told, steps.length > 0 && [done, ...steps.slice(-MOST_STEPS)].join('\n'));
}

/** Puts a recap in place of an external agent's part of the history, whose calls need not be in an order that a provider accepts. */
export function withExternalWorkRecapped(spec: WorkerSpec): WorkerSpec {
  const { address: agent, history, resumesFrom } = spec;
  const lastReply = history.findLastIndex((entry) => entry.type === 'reply' && entry.model.startsWith(AGENT_PREFIX));
  if (lastReply === -1) return spec;
  const next = history.findIndex(({ type }, index) => index > lastReply && !type.startsWith('tool.'));
  const end = next === -1 ? history.length : next;
  const sources = [{ from: MYCO, kind: 'assignment' as const }];
  const opening = { type: 'prompt' as const, agent, content: text(recap(history.slice(0, end))), mail: [], sources };
  return {
    ...spec,
    history: [opening, ...history.slice(end)],
    resumesFrom: resumesFrom && Math.max(0, resumesFrom - end + 1),
  };
}
