import { plural } from '../../src/internal.ts';
import type { AttentionItem } from '../attention-items.ts';
import { quotedOutput } from '../output.ts';
import { wrapped, type Terminal } from './columns.ts';
import { oneLine, printable, type Style } from './text.ts';

/** Limits on the items in a run's summary. `myco report` shows them in full. */
const MOST_ITEMS = 10;
const MOST_PASSAGES = 6;
const MAX_PASSAGE_CHARS = 400;
const MAX_OUTPUT_LINE_CHARS = 200;

const KINDS: Record<AttentionItem['kind'], { noun: string; style: Style }> = {
  question: { noun: 'question', style: 'magenta' },
  failed: { noun: 'failure', style: 'red' },
  flagged: { noun: 'flag', style: 'yellow' },
  assumption: { noun: 'assumption', style: 'cyan' },
  'follow-up': { noun: 'follow-up', style: 'cyan' },
};

/** Every item, in full. An item of several lines has a blank line on either side. */
export function attentionLines(items: AttentionItem[], terminal: Terminal): string[] {
  const blocks = items.map((item) => itemLines(item, terminal));
  return blocks.flatMap((lines, index) => {
    const previous = blocks[index - 1];
    return previous && previous.length + lines.length > 2 ? ['', ...lines] : lines;
  });
}

/** The most urgent items, each cut short. If anything is left out, a last line says where to read it. */
export function briefAttentionLines(items: AttentionItem[], session: string, terminal: Terminal): string[] {
  const [shown, rest] = [items.slice(0, MOST_ITEMS), items.slice(MOST_ITEMS)];
  const lines = attentionLines(shown.map(cutShort), terminal);
  const isCut = shown.some(
    ({ passages }) =>
      passages.length > MOST_PASSAGES || passages.some((text) => oneLine(text).length > MAX_PASSAGE_CHARS),
  );
  if (!isCut && rest.length === 0) return lines;
  const counts = Object.entries(KINDS).flatMap(([kind, { noun }]) => {
    const { length } = rest.filter((item) => item.kind === kind);
    return length > 0 ? plural(length, `more ${noun}`) : [];
  });
  const leftOut = counts.length > 0 ? `And ${counts.join(', ')}. ` : '';
  return [...lines, '', ...wrapped(`${leftOut}\`myco report ${session}\` has it all in full.`, terminal.width)];
}

function cutShort(item: AttentionItem): AttentionItem {
  const passages = item.passages.slice(0, MOST_PASSAGES).map((text) => oneLine(text, MAX_PASSAGE_CHARS));
  const cutLine = (line: string): string =>
    line.length > MAX_OUTPUT_LINE_CHARS ? oneLine(line, MAX_OUTPUT_LINE_CHARS) : line;
  return { ...item, passages, output: item.output?.split('\n').map(cutLine).join('\n') };
}

/** All but an item's first line is indented, so that no text of a model can pass for an item of its own. */
function itemLines(item: AttentionItem, { paint, width }: Terminal): string[] {
  const { kind, heading, passages, output, hint, branch } = item;
  const [cause = '', ...others] = passages;
  const indented = (text: string): string[] => wrapped(`  ${printable(text)}`, width, '  ');
  const label = `${oneLine(heading)}:`;
  const [first = '', ...more] = wrapped(`${label} ${printable(cause)}`, width, '  ');
  return [
    first.replace(label, () => paint(KINDS[kind].style, label)),
    ...more,
    ...quotedOutput(output).map((line) => paint('dim', line)),
    ...[...others, hint, branch && `Its work is on ${branch}.`].flatMap((text) => (text ? indented(text) : [])),
  ];
}
