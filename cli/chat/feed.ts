import { textOf, type ReplyDraft, type ViewUpdate, type ToolCall } from '../../src/internal.ts';
import { count } from '../tui/figures.ts';
import { oneLine } from '../tui/text.ts';
import { callLines } from './calls.ts';
import { markdownLines, settledLength } from './markdown.ts';
import { newsLines } from './news.ts';
import { fit, hanging, paint, safe, upTo } from './style.ts';

const MAIL_LINES = 4;
const OWN_LINES = 30;
const ENVELOPE = /^<mail from="([^"]*)"(?: outcome="(\w+)")?[^>]*>\n([^]*)\n<\/mail>$/;

type SessionRecord = ViewUpdate['records'][number];
type Block = string[];

interface Passage {
  lines: Block;
  /** Terse ones stay together, and all others stand apart. */
  isTerse: boolean;
}

/** One agent's transcript as blocks of lines, each given out once, for the terminal's own scrollback. */
export class Feed {
  /** The `seq` up to which it has been given out. */
  after = 0;
  readonly #calls = new Map<string, ToolCall>();
  /** The reply that is arriving, and how much of it has been given out. */
  #streamed: { draft: ReplyDraft; length: number; hasThought: boolean } | undefined;

  take({ records, isCut, draft, seq }: ViewUpdate, width: number): Passage[] {
    this.after = seq;
    const passages = records.flatMap((record) =>
      this.#blocksOf(record, width).map((lines) => ({
        lines,
        isTerse: lines.length === 1 && !['prompt', 'reply'].includes(record.type),
      })),
    );
    if (isCut) passages.unshift({ lines: [paint('dim', '… `myco logs` has what came before.')], isTerse: false });
    const streamed = draft && !draft.isCompacting ? this.#stream(draft, width) : [];
    return [...passages, ...streamed.map((lines) => ({ lines, isTerse: false }))].filter(
      ({ lines }) => lines.length > 0,
    );
  }

  /** The part of the arriving reply that may yet change. */
  unsettled(width: number): string[] {
    const { draft, length = 0 } = this.#streamed ?? {};
    return draft ? markdownLines(draft.text.slice(length), width) : [];
  }

  #stream(draft: ReplyDraft, width: number): Block[] {
    const blocks = this.#streamed?.draft.id === draft.id ? [] : this.#breakOff(width);
    const streamed = (this.#streamed = { length: 0, hasThought: false, ...this.#streamed, draft });
    if (draft.text.trim() && !streamed.hasThought) blocks.push(thought(draft.reasoning, width));
    streamed.hasThought ||= draft.text.trim() !== '';
    const rest = draft.text.slice(streamed.length);
    const settled = settledLength(rest);
    streamed.length += settled;
    return settled > 0 ? [...blocks, markdownLines(rest.slice(0, settled), width)] : blocks;
  }

  /** What was seen of a reply that will never be whole stays on the screen. */
  #breakOff(width: number): Block[] {
    const rest = this.unsettled(width);
    this.#streamed = undefined;
    return [rest];
  }

  #blocksOf(record: SessionRecord, width: number): Block[] {
    switch (record.type) {
      case 'prompt':
        return [...this.#breakOff(width), ...promptBlocks(record, width)];
      case 'reply': {
        const { draft, length = 0, hasThought } = this.#streamed ?? {};
        this.#streamed = undefined;
        const said = (type: 'text' | 'reasoning'): string[] =>
          record.parts.flatMap((part) => (part.type === type ? part.text : []));
        for (const part of record.parts) if (part.type === 'call') this.#calls.set(part.id, part);
        const words = said('text').join('');
        const rest =
          length > 0 && draft && words.startsWith(draft.text.slice(0, length))
            ? words.slice(length)
            : said('text').join('\n\n');
        return [hasThought ? [] : thought(said('reasoning').join('\n'), width), markdownLines(rest, width)];
      }
      case 'tool.result': {
        const call = this.#calls.get(record.callId);
        this.#calls.delete(record.callId);
        return call ? [callLines(call, { output: textOf(record.content), isError: record.isError }, width)] : [];
      }
      case 'compacted':
        return [
          [paint('dim', `Compacted, from about ${count(record.tokensBefore)} tokens to ${count(record.tokens)}.`)],
        ];
      case 'agent.retry':
      case 'agent.ended':
        return [...this.#breakOff(width), newsLines(record, width)];
      default:
        return [newsLines(record, width)];
    }
  }
}

/** Models head their reasoning with a line in bold, or else start with its gist. */
export function gistOf(reasoning: string, which: 'first' | 'last'): string {
  const headings = [...reasoning.matchAll(/^\*\*(.+)\*\*$/gm)].map(([, heading]) => heading ?? '');
  const lines = headings.length > 0 ? headings : reasoning.split('\n').filter((line) => line.trim());
  return oneLine(lines.at(which === 'first' ? 0 : -1) ?? '', 400);
}

function thought(reasoning: string, width: number): Block {
  const gist = gistOf(reasoning, 'first');
  return gist ? [fit(paint('dim', paint('italic', `Thought: ${gist}`)), width)] : [];
}

function promptBlocks({ content, sources }: Extract<SessionRecord, { type: 'prompt' }>, width: number): Block[] {
  const blocks: Block[] = [];
  for (const [index, part] of content.entries()) {
    if (part.type !== 'text' || !part.text.trim()) continue;
    const { from: source = 'user', kind } = sources?.[index] ?? {};
    const [, from = source, outcome, words = part.text] = ENVELOPE.exec(part.text) ?? [];
    if (part.attachment) blocks.at(-1)?.push(fit(paint('dim', `  + ${oneLine(part.attachment)}`), width));
    else if (from === 'user')
      blocks.push(upTo(hanging(paint('cyan', '›'), paint('bold', safe(words)), width), OWN_LINES));
    else if (words.startsWith('<briefing>'))
      blocks.push(
        [...words.matchAll(/^# (Instructions in .*)/gm)].map(([, title = '']) =>
          fit(paint('dim', oneLine(title)), width),
        ),
      );
    // The user has already seen what myco tells an agent of their own doings.
    else if (!(kind === 'notice' && /^(The user|For your information)/.test(words))) {
      const heading = `${paint(outcome && outcome !== 'done' ? 'red' : 'blue', '»')} From ${paint('bold', oneLine(from === '/' ? 'the root' : from))} ${paint('dim', `(${outcome ?? kind ?? 'mail'})`)}`;
      const body = safe(words.replace(/<\/?output>/g, ''))
        .split('\n')
        .filter((line) => line.trim());
      blocks.push([
        fit(heading, width),
        ...upTo(
          body.map((line, at) => (at <= MAIL_LINES ? fit(paint('dim', `  ${line}`), width) : line)),
          MAIL_LINES,
        ),
      ]);
    }
  }
  return blocks;
}
