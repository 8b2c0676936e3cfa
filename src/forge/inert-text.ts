/*
 * Makes a model's text safe to post. Forges look for mentions and references after they have parsed the
 * Markdown, so a Markdown escape does not stop them. An invisible character inside each one does.
 */
import { stripVTControlCharacters } from 'node:util';

const JOINER = '\u2060';

/** Matches the start of each thing that a forge acts on. The invisible `JOINER` is put after the match. */
const TRIGGERS = [
  /@(?=\S)/g, // a person or a team
  /[#!&%$](?=`?\d)/g, // an issue or a pull request; on GitLab also an epic, a milestone or a snippet
  /(?:[Gg][HhLl]|\b[A-Z][A-Z\d_]{1,20})-(?=`?\d)/g, // GH-1, or the key of another tracker
  /:(?=\/\/)|www(?=\.)/gi, // a link, which may be to an issue
  /\/(?=(?:issues|pulls?|merge_requests|discussions|work_items)\/\d)/gi, // such a link without its scheme
  /<(?=!--)|--(?=>)/g, // an HTML comment, such as myco's own markers
  /^[ \t]*(?=\/)/gm, // a quick action of GitLab
];
const ENTITIES: Record<string, string> = { '&': '&amp;', '<': '&lt;', '>': '&gt;', '|': '&vert;' };
const CODE_SPAN = /`([^`\n]+)`/;

const CLOSING_WORD =
  /\b(?:clos(?:e[sd]?|ing)|fix(?:e[sd]|ing)?|resolv(?:e[sd]?|ing)|implement(?:s|ed|ing)?|reopen(?:s|ed)?)/;
const ISSUE = /(?:[\w./-]{0,200}[#!]\d|G[HL]-\d|https?:\/\/\S{1,300}\/(?:issues|pulls?|work_items)\/\d)/;
const CLOSING_PHRASE = new RegExp(`${CLOSING_WORD.source}(?=[:\\s([]{1,80}(?:issues? +)?(${ISSUE.source}\\d*))`, 'gi');

/**
 * Markdown that shows the text as it is, on one line of source, so that it stays in its table cell or list item. Only
 * `code` keeps its meaning.
 */
export function inertMarkdown(text: string): string {
  const parts = disarmed(text).trim().split(CODE_SPAN).map(escaped);
  const line = parts.map((part, index) => (index % 2 ? `<code>${part}</code>` : part)).join('');
  // At the start of a line, these would begin a heading, a list or a rule.
  return line.replaceAll('\n', '<br>').replace(/^(?=[#+=:-]|\d+[.)])/, JOINER);
}

/** One line for a title, which a forge does not read as Markdown. */
export function inertTitle(text: string): string {
  return disarmed(visible(text).replace(/\s+/g, ' ').trim());
}

/**
 * A commit message that closes no issue and mentions no one: "Fixes #1" becomes "Refs #1", unless `usersText` closes
 * that issue too.
 */
export function inertCommitMessage(message: string, usersText = ''): string {
  const wanted = new Set([...usersText.matchAll(CLOSING_PHRASE)].map(([, issue]) => issue));
  return message
    .replace(CLOSING_PHRASE, (word, issue: string) =>
      wanted.has(issue) ? word : /^[A-Z]/.test(word) ? 'Refs' : 'refs',
    )
    .replace(/(?<![A-Za-z\d])@(?=\w)/g, `@${JOINER}`);
}

function disarmed(text: string): string {
  return TRIGGERS.reduce((result, trigger) => result.replace(trigger, `$&${JOINER}`), visible(text));
}

/** Without the control characters that could hide or reorder what a person reads. */
function visible(text: string): string {
  const lines = stripVTControlCharacters(text).replace(/\r\n?|[\u2028\u2029]/g, '\n');
  return lines.replace(/[^\P{Cc}\n\t]|\p{Bidi_Control}/gu, '');
}

function escaped(text: string): string {
  return text.replace(/[&<>|\\`*_~$[\]{]/g, (character) => ENTITIES[character] ?? `\\${character}`);
}
