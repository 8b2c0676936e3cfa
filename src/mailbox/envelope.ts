import { MYCO, USER } from '../core/address.ts';
import { text, textOf, type Content } from '../core/messages.ts';
import type { EntryOf } from '../rollout/records.ts';

export type Mail = Omit<EntryOf<'mail'>, 'type'>;

/** Mail as its reader sees it. The label is myco's, and nothing inside can close it or open another. */
export function present({ from, kind, status, content }: Mail): Content {
  const [first, ...attachments] = content;
  if (from === USER && kind === 'assignment') return first ? [first, ...allDefused(attachments)] : [];
  // A brief quotes reports and output, and must stay in its parts, the first of which is cached.
  if (from === MYCO) return allDefused(content);
  const about = kind === 'outcome' ? ` outcome="${status}"` : kind === 'assignment' ? ' kind="assignment"' : '';
  const words = textOf(content.slice(0, 1));
  return [...text(`<mail from="${from}"${about}>\n${defused(words)}\n</mail>`), ...allDefused(attachments)];
}

function allDefused(content: Content): Content {
  return content.map((part) => (part.type === 'text' ? { ...part, text: defused(part.text) } : part));
}

function defused(words: string): string {
  return words.replace(/<(?=[\s\p{Cf}/]*mail\b)/giu, '&lt;');
}
