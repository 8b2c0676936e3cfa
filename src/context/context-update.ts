/* Tells an agent its instruction files, memory and the like: at its start, after a compaction, and whenever one changes. */
import * as z from 'zod';
import { startOf } from '../core/cuts.ts';
import { paragraphs } from '../core/text.ts';

/** For each topic, the stamp of the version that the agent last saw. */
export const seenStampsSchema = z.record(z.string(), z.string());
export type SeenStamps = z.infer<typeof seenStampsSchema>;

export const contextUpdateSchema = z.object({
  /** The text that the agent's siblings get too. */
  words: z.string(),
  /** The text that is for this agent alone. */
  ownWords: z.string().optional(),
  /** The stamps that the agent has seen once it has read both. */
  heard: seenStampsSchema,
});
export type ContextUpdate = z.infer<typeof contextUpdateSchema>;

export interface Topic {
  key: string;
  stamp: string;
  title: string;
  text: string;
  /** Tells the agent where to read the rest, if `text` has to be cut. */
  whereIsTheRest: string;
}

/** Describes the new, changed and removed topics in about `room` characters at most. `cut` lists the topics that were cut. */
export function buildContextUpdate(
  topics: Topic[],
  seenStamps: SeenStamps,
  room: number,
): ContextUpdate & { cut: Topic[] } {
  const changed = topics.filter(({ key, stamp }) => seenStamps[key] !== stamp);
  const gone = Object.keys(seenStamps).filter((key) => !topics.some((topic) => topic.key === key));
  const lengths = changed.map(({ text }) => text.length);
  const longest = fairShare(lengths, room);
  const passages = changed.map(({ key, title, text, whereIsTheRest }) =>
    paragraphs(
      `# ${title}${key in seenStamps ? ' (changed: this replaces what you had)' : ''}`,
      startOf(text, longest).toWellFormed(),
      text.length > longest && `[This is cut after ${longest} characters. ${whereIsTheRest}]`,
    ),
  );
  const body = paragraphs(...passages, ...gone.map((key) => `The ${key} are gone, and no longer apply.`));
  return {
    words: body && `<briefing>\n${body}\n</briefing>`,
    heard: Object.fromEntries(topics.map(({ key, stamp }) => [key, stamp])),
    cut: changed.filter(({ text }) => text.length > longest),
  };
}

/** The length to which the longest texts must be cut for all to fit, so that a huge file never crowds out a small one. */
function fairShare(lengths: number[], room: number): number {
  let left = room;
  for (const [index, length] of lengths.toSorted((a, b) => a - b).entries()) {
    const share = Math.floor(left / (lengths.length - index));
    if (length > share) return share;
    left -= length;
  }
  return Infinity;
}
