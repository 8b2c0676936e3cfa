import { wrapTextWithAnsi } from '@earendil-works/pi-tui';
import { endOf, textOf, type ReplyDraft, type ViewUpdate, type ToolCall } from '../../src/internal.ts';
import { compactedLine } from '../tui/event-lines.ts';
import { oneLine } from '../tui/text.ts';
import { hasObjected } from '../wording.ts';
import { toolCallLines } from './tool-calls.ts';
import { foldedAfter, type Layout } from './folding.ts';
import type { ChatPassage } from './scrollback.ts';
import { markdownLines, settledLength } from './markdown.ts';
import { sessionEventLines } from './session-events.ts';
import { dimLine, truncate, wrapWithBullet, paint, sanitize } from './style.ts';

const MAX_MAIL_LINES = 4;
const MAX_USER_LINES = 30;
const MAIL_ENVELOPE = /^<mail from="([^"]*)"(?: outcome="(\w+)")?[^>]*>\n([^]*)\n<\/mail>$/;

type SessionRecord = ViewUpdate['records'][number];

/** Turns one agent's records and streamed text into passages. Each is returned once, to go in the scrollback. */
export class TranscriptFeed {
  /** The `seq` of the last record that has been turned into lines. */
  after = 0;
  readonly #calls = new Map<string, ToolCall>();
  /** The reply that is streaming in, and how many of its characters have been printed. */
  #streamed: { draft: ReplyDraft; length: number; isReasoningShown: boolean } | undefined;

  take({ agent, records, isCut, draft, seq }: ViewUpdate): ChatPassage[] {
    this.after = seq;
    // A reviewer's objection is no error, and its call of `report` has shown it.
    const shown = hasObjected(agent) ? records.filter(({ type }) => type !== 'agent.ended') : records;
    return [
      ...(isCut ? [{ draw: () => [paint('dim', '… `myco logs` has what came before.')] }] : []),
      ...shown.flatMap((record) => this.#passagesOf(record)),
      ...(draft && !draft.isCompacting ? this.#stream(draft) : []),
    ];
  }

  /** The last `rows` of the streaming reply: what is not printed yet, because later text may change how it looks. */
  unsettled({ width, isOpen }: Layout, rows: number): string[] {
    if (!this.#streamed) return [];
    const { draft, length, isReasoningShown } = this.#streamed;
    const thinking = isOpen && !isReasoningShown ? thinkingLines(endOf(draft.reasoning, rows * width), width) : [];
    // The terminal does not wrap the lines that are redrawn, so a long line of code is wrapped here until it is printed.
    const text = markdownLines(draft.text.slice(length), width)
      .slice(-rows)
      .flatMap((line) => wrapTextWithAnsi(line.replaceAll('\t', '   '), width));
    return [...thinking, ...text];
  }

  #stream(draft: ReplyDraft): ChatPassage[] {
    const passages = this.#streamed?.draft.id === draft.id ? [] : this.#flushPartialReply();
    const streamed = (this.#streamed = { length: 0, isReasoningShown: false, ...this.#streamed, draft });
    if (draft.text.trim() && !streamed.isReasoningShown) passages.push(reasoningPassage(draft.reasoning));
    streamed.isReasoningShown ||= draft.text.trim() !== '';
    const rest = draft.text.slice(streamed.length);
    const settled = settledLength(rest);
    streamed.length += settled;
    return settled > 0 ? [...passages, markdownPassage(rest.slice(0, settled))] : passages;
  }

  /** Returns the unprinted end of a reply that was cut off, so that the text stays on the screen. */
  #flushPartialReply(): ChatPassage[] {
    const { draft, length } = this.#streamed ?? {};
    this.#streamed = undefined;
    return draft ? [markdownPassage(draft.text.slice(length))] : [];
  }

  #passagesOf(record: SessionRecord): ChatPassage[] {
    switch (record.type) {
      case 'prompt':
        return [...this.#flushPartialReply(), ...promptPassages(record)];
      case 'reply': {
        const { draft, length = 0, isReasoningShown } = this.#streamed ?? {};
        this.#streamed = undefined;
        const textsOf = (type: 'text' | 'reasoning'): string[] =>
          record.parts.flatMap((part) => (part.type === type ? part.text : []));
        for (const part of record.parts) if (part.type === 'call') this.#calls.set(part.id, part);
        const words = textsOf('text').join('');
        const rest =
          length > 0 && draft && words.startsWith(draft.text.slice(0, length))
            ? words.slice(length)
            : textsOf('text').join('\n\n');
        const reasoning = isReasoningShown ? [] : [reasoningPassage(textsOf('reasoning').join('\n'))];
        return [...reasoning, markdownPassage(rest)];
      }
      case 'tool.result': {
        const call = this.#calls.get(record.callId);
        this.#calls.delete(record.callId);
        const result = { output: textOf(record.content), isError: record.isError, diffs: record.diffs };
        return call ? [{ isEvent: true, draw: (layout) => toolCallLines(call, result, layout) }] : [];
      }
      case 'compacted':
        return [{ isEvent: true, draw: () => [paint('dim', compactedLine(record))] }];
      case 'agent.retry':
      case 'agent.ended':
        return [...this.#flushPartialReply(), eventPassage(record)];
      default:
        return [eventPassage(record)];
    }
  }
}

/** One line that sums up a model's reasoning: its first or last bold heading, or with no heading its first or last line. */
export function reasoningHeadline(reasoning: string, which: 'first' | 'last'): string {
  const headings = [...reasoning.matchAll(/^\*\*(.+)\*\*$/gm)].map(([, heading]) => heading ?? '');
  const lines = headings.length > 0 ? headings : reasoning.split('\n').filter((line) => line.trim());
  return oneLine(lines.at(which === 'first' ? 0 : -1) ?? '', 400);
}

/** An event is drawn only once: a request for approval shows its edit against the file as it was at the time. */
function eventPassage(record: SessionRecord): ChatPassage {
  let lines: string[] | undefined;
  return { isEvent: true, draw: ({ width }) => (lines ??= sessionEventLines(record, width)) };
}

function markdownPassage(source: string): ChatPassage {
  return { draw: ({ width }) => markdownLines(source, width) };
}

function reasoningPassage(reasoning: string): ChatPassage {
  const headline = reasoningHeadline(reasoning, 'first');
  return {
    draw({ width, isOpen }) {
      if (!headline) return [];
      if (!isOpen) return [dimLine(paint('italic', `Thought: ${headline}`), width)];
      return [dimLine(paint('italic', 'Thought:'), width), ...thinkingLines(reasoning, width)];
    },
  };
}

function thinkingLines(reasoning: string, width: number): string[] {
  const text = sanitize(reasoning).trim();
  return text ? wrapWithBullet(' ', text, width).map((line) => paint('dim', line)) : [];
}

/** Draws what was sent to the model, leaving out the notices that only tell the agent what the user did. */
function promptPassages({ content, sources }: Extract<SessionRecord, { type: 'prompt' }>): ChatPassage[] {
  const passages: ChatPassage[] = [];
  for (const [index, part] of content.entries()) {
    if (part.type !== 'text' || !part.text.trim()) continue;
    const { from: source = 'user', kind } = sources?.[index] ?? {};
    const [, from = source, outcome, words = part.text] = MAIL_ENVELOPE.exec(part.text) ?? [];
    if (part.attachment) {
      const [message, name] = [passages.pop(), oneLine(part.attachment)];
      if (message)
        passages.push({
          ...message,
          draw: (layout) => [...message.draw(layout), dimLine(`  + ${name}`, layout.width)],
        });
    } else if (from === 'user') {
      passages.push({ startsTurn: true, draw: (layout) => userLines(words, layout) });
    } else if (/^<(briefing|surroundings)>/.test(words)) {
      const titles = [...words.matchAll(/^# (Instructions in .*)/gm)].map(([, title = '']) => oneLine(title));
      passages.push({ draw: ({ width }) => titles.map((title) => dimLine(title, width)) });
    } else if (!(kind === 'notice' && /^(The user|For your information)/.test(words))) {
      const heading = `${paint(outcome && outcome !== 'done' ? 'red' : 'blue', '»')} From ${paint('bold', oneLine(from === '/' ? 'the root' : from))} ${paint('dim', `(${outcome ?? kind ?? 'mail'})`)}`;
      passages.push({ draw: (layout) => [truncate(heading, layout.width), ...mailLines(words, layout)] });
    }
  }
  return passages;
}

function userLines(words: string, layout: Layout): string[] {
  const lines = wrapWithBullet(paint('cyan', '›'), paint('bold', sanitize(words)), layout.width);
  return foldedAfter(MAX_USER_LINES, lines, layout);
}

function mailLines(words: string, layout: Layout): string[] {
  const lines = sanitize(words.replace(/<\/?output>/g, ''))
    .split('\n')
    .filter((line) => line.trim());
  if (layout.isOpen) return wrapWithBullet(' ', lines.join('\n'), layout.width).map((line) => paint('dim', line));
  const fitted = lines.map((line, at) => (at <= MAX_MAIL_LINES ? dimLine(`  ${line}`, layout.width) : line));
  return foldedAfter(MAX_MAIL_LINES, fitted, layout);
}
