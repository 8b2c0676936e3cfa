import { MYCO, USER } from '../core/address.ts';
import { text, textOf, type Content } from '../core/messages.ts';
import type { EntryOf } from '../rollout/records.ts';

export type Mail = Omit<EntryOf<'mail'>, 'type'>;

/** Mail as its reader sees it. myco adds the `<mail>` label, and escapes any text that could close it or open another. */
export function labelled({ from, kind, status, content }: Mail): Content {
  const [first, ...attachments] = content;
  if (from === USER && kind === 'assignment') return first ? [first, ...escapeParts(attachments)] : [];
  // A task's prompt quotes reports and output, so it is escaped too. Its parts stay separate, since the first is cached.
  if (from === MYCO) return escapeParts(content);
  const about = kind === 'outcome' ? ` outcome="${status}"` : kind === 'assignment' ? ' kind="assignment"' : '';
  const words = textOf(content.slice(0, 1));
  return [...text(`<mail from="${from}"${about}>\n${escapeLabels(words)}\n</mail>`), ...escapeParts(attachments)];
}

function escapeParts(content: Content): Content {
  return content.map((part) => (part.type === 'text' ? { ...part, text: escapeLabels(part.text) } : part));
}

function escapeLabels(words: string): string {
  return words.replace(/<(?=[\s\p{Cf}/]*mail\b)/giu, '&lt;');
}
