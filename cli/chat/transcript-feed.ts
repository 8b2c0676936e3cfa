import { textOf, type ReplyDraft, type ViewUpdate, type ToolCall } from '../../src/internal.ts';
import { compactedLine } from '../tui/event-lines.ts';
import { oneLine } from '../tui/text.ts';
import { hasObjected } from '../wording.ts';
import { toolCallLines } from './tool-calls.ts';
import { markdownLines, settledLength } from './markdown.ts';
import { sessionEventLines } from './session-events.ts';
import { dimLine, truncate, wrapWithBullet, paint, sanitize, firstLines } from './style.ts';

const MAX_MAIL_LINES = 4;
const MAX_USER_LINES = 30;
const MAIL_ENVELOPE = /^<mail from="([^"]*)"(?: outcome="(\w+)")?[^>]*>\n([^]*)\n<\/mail>$/;

type SessionRecord = ViewUpdate['records'][number];
type Block = string[];

interface Passage {
  lines: Block;
  /** A one-line event. Consecutive ones are printed with no blank line between them. */
  isTerse: boolean;
}

/** Turns one agent's records and streamed text into blocks of lines. Each block is returned once, to go in the scrollback. */
export class TranscriptFeed {
  /** The `seq` of the last record that has been turned into lines. */
  after = 0;
  readonly #calls = new Map<string, ToolCall>();
  /** The reply that is streaming in, and how many of its characters have been printed. */
  #streamed: { draft: ReplyDraft; length: number; isReasoningShown: boolean } | undefined;

  take({ agent, records, isCut, draft, seq }: ViewUpdate, width: number): Passage[] {
    this.after = seq;
    // A reviewer's objection is no error, and its call of `report` has shown it.
    const shown = hasObjected(agent) ? records.filter(({ type }) => type !== 'agent.ended') : records;
    const passages = shown.flatMap((record) =>
      this.#recordBlocks(record, width).map((lines) => ({
        lines,
        isTerse: lines.length === 1 && !['prompt', 'reply'].includes(record.type),
      })),
    );
    if (isCut) passages.unshift({ lines: [paint('dim', '… `myco logs` has what came before.')], isTerse: false });
    const streamed = draft && !draft.isCompacting ? this.#stream(draft, width) : [];
    passages.push(...streamed.map((lines) => ({ lines, isTerse: false })));
    return passages.filter(({ lines }) => lines.length > 0);
  }

  /** The end of the streaming reply: Markdown that is not printed yet, because later text may change how it looks. */
  unsettled(width: number): string[] {
    const { draft, length = 0 } = this.#streamed ?? {};
    return draft ? markdownLines(draft.text.slice(length), width) : [];
  }

  #stream(draft: ReplyDraft, width: number): Block[] {
    const blocks = this.#streamed?.draft.id === draft.id ? [] : this.#flushPartialReply(width);
    const streamed = (this.#streamed = { length: 0, isReasoningShown: false, ...this.#streamed, draft });
    if (draft.text.trim() && !streamed.isReasoningShown) blocks.push(reasoningBlock(draft.reasoning, width));
    streamed.isReasoningShown ||= draft.text.trim() !== '';
    const rest = draft.text.slice(streamed.length);
    const settled = settledLength(rest);
    streamed.length += settled;
    return settled > 0 ? [...blocks, markdownLines(rest.slice(0, settled), width)] : blocks;
  }

  /** Returns the unprinted end of a reply that was cut off, so that the text stays on the screen. */
  #flushPartialReply(width: number): Block[] {
    const rest = this.unsettled(width);
    this.#streamed = undefined;
    return [rest];
  }

  #recordBlocks(record: SessionRecord, width: number): Block[] {
    switch (record.type) {
      case 'prompt':
        return [...this.#flushPartialReply(width), ...promptBlocks(record, width)];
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
        const reasoning = isReasoningShown ? [] : reasoningBlock(textsOf('reasoning').join('\n'), width);
        return [reasoning, markdownLines(rest, width)];
      }
      case 'tool.result': {
        const call = this.#calls.get(record.callId);
        this.#calls.delete(record.callId);
        return call
          ? [
              toolCallLines(
                call,
                { output: textOf(record.content), isError: record.isError, diffs: record.diffs },
                { width, isOpen: false },
              ),
            ]
          : [];
      }
      case 'compacted':
        return [[paint('dim', compactedLine(record))]];
      case 'agent.retry':
      case 'agent.ended':
        return [...this.#flushPartialReply(width), sessionEventLines(record, width)];
      default:
        return [sessionEventLines(record, width)];
    }
  }
}

/** One line that sums up a model's reasoning: its first or last bold heading, or with no heading its first or last line. */
export function reasoningHeadline(reasoning: string, which: 'first' | 'last'): string {
  const headings = [...reasoning.matchAll(/^\*\*(.+)\*\*$/gm)].map(([, heading]) => heading ?? '');
  const lines = headings.length > 0 ? headings : reasoning.split('\n').filter((line) => line.trim());
  return oneLine(lines.at(which === 'first' ? 0 : -1) ?? '', 400);
}

function reasoningBlock(reasoning: string, width: number): Block {
  const headline = reasoningHeadline(reasoning, 'first');
  return headline ? [dimLine(paint('italic', `Thought: ${headline}`), width)] : [];
}

/** Draws what was sent to the model, leaving out the notices that only tell the agent what the user did. */
function promptBlocks({ content, sources }: Extract<SessionRecord, { type: 'prompt' }>, width: number): Block[] {
  const blocks: Block[] = [];
  for (const [index, part] of content.entries()) {
    if (part.type !== 'text' || !part.text.trim()) continue;
    const { from: source = 'user', kind } = sources?.[index] ?? {};
    const [, from = source, outcome, words = part.text] = MAIL_ENVELOPE.exec(part.text) ?? [];
    if (part.attachment) blocks.at(-1)?.push(dimLine(`  + ${oneLine(part.attachment)}`, width));
    else if (from === 'user') {
      const lines = wrapWithBullet(paint('cyan', '›'), paint('bold', sanitize(words)), width);
      blocks.push(firstLines(lines, MAX_USER_LINES));
    } else if (/^<(briefing|surroundings)>/.test(words)) {
      const titles = [...words.matchAll(/^# (Instructions in .*)/gm)].map(([, title = '']) => oneLine(title));
      blocks.push(titles.map((title) => dimLine(title, width)));
    } else if (!(kind === 'notice' && /^(The user|For your information)/.test(words))) {
      const heading = `${paint(outcome && outcome !== 'done' ? 'red' : 'blue', '»')} From ${paint('bold', oneLine(from === '/' ? 'the root' : from))} ${paint('dim', `(${outcome ?? kind ?? 'mail'})`)}`;
      const body = sanitize(words.replace(/<\/?output>/g, ''))
        .split('\n')
        .filter((line) => line.trim())
        .map((line, at) => (at <= MAX_MAIL_LINES ? dimLine(`  ${line}`, width) : line));
      blocks.push([truncate(heading, width), ...firstLines(body, MAX_MAIL_LINES)]);
    }
  }
  return blocks;
}
