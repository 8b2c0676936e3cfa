import * as z from 'zod';
import { paragraphs } from '../core/text.ts';

/* What an agent is told of its surroundings: once at its start, again after a compaction, and whenever a part changes. */

/** The stamp of each topic as an agent last heard it. */
export const seenStampsSchema = z.record(z.string(), z.string());
export type SeenStamps = z.infer<typeof seenStampsSchema>;

export const contextUpdateSchema = z.object({ words: z.string(), heard: seenStampsSchema });
export type ContextUpdate = z.infer<typeof contextUpdateSchema>;

export interface Topic {
  key: string;
  stamp: string;
  title: string;
  text: string;
  /** What to say if it does not fit. */
  whereIsTheRest: string;
}

/** The topics that are news, in at most about `room` characters, with those of them that had to be cut. */
export function buildContextUpdate(topics: Topic[], heard: SeenStamps, room: number): ContextUpdate & { cut: Topic[] } {
  const news = topics.filter(({ key, stamp }) => heard[key] !== stamp);
  const gone = Object.keys(heard).filter((key) => !topics.some((topic) => topic.key === key));
  const longest = fairShare(
    news.map(({ text }) => text.length),
    room,
  );
  const passages = news.map(({ key, title, text, whereIsTheRest }) =>
    paragraphs(
      `# ${title}${key in heard ? ' (changed: this replaces what you had)' : ''}`,
      text.slice(0, longest).toWellFormed(),
      text.length > longest && `[This is cut after ${longest} characters. ${whereIsTheRest}]`,
    ),
  );
  const body = paragraphs(...passages, ...gone.map((key) => `The ${key} are gone, and no longer apply.`));
  return {
    words: body && `<briefing>\n${body}\n</briefing>`,
    heard: Object.fromEntries(topics.map(({ key, stamp }) => [key, stamp])),
    cut: news.filter(({ text }) => text.length > longest),
  };
}

/** The length to which the longest must be cut for all to fit, so that a huge file never crowds out a small one. */
function fairShare(lengths: number[], room: number): number {
  let left = room;
  for (const [index, length] of lengths.toSorted((a, b) => a - b).entries()) {
    const share = Math.floor(left / (lengths.length - index));
    if (length > share) return share;
    left -= length;
  }
  return Infinity;
}
