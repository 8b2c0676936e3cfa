import type { ParsedTask } from './reader.ts';
import { splitList } from './front-matter.ts';
import type { Item } from './outline.ts';
import { cleanPath } from './paths.ts';
import { NO_GATE, type Diagnostics } from './plan.ts';

export const FIELD_NAMES = ['after', 'files', 'verify', 'run', 'model', 'timeout', 'role', 'host', 'budget', 'plan'];
const FIELD = new RegExp(`^\\**(${FIELD_NAMES.join('|')})\\**\\s*:(?:\\*\\*)?\\s*(.*)$`, 'i');
const DURATION_PART = /(\d{1,9}(?:\.\d{1,9})?)\s*([smh])(?:ec(?:ond)?s?|in(?:ute)?s?|ours?|rs?)?(?![a-z])\s*/g;
const SECONDS_IN: Record<string, number> = { s: 1, m: 60, h: 3600 };
const LONGEST_TIMEOUT_SECONDS = 14 * 24 * 3600;

/** A `- name: value` bullet under a task. */
export interface Field {
  name: string;
  value: string;
  item: Item;
}

export function fieldOf(item: Item, lines: string[]): Field | undefined {
  const [, name, first] = (item.mark === undefined && FIELD.exec(item.text)) || [];
  if (name === undefined || first === undefined) return undefined;
  // A value on the bullet's own line is all of it; with none there, it is the list or the block below.
  const below = item.children.length
    ? item.children.map((child) => child.text).join(/^(run|verify)$/i.test(name) ? ' && ' : ', ')
    : dedent(lines.slice(item.start + 1, item.end).filter((line) => !/^\s*(```|~~~)/.test(line)));
  const value = first ? first.replace(/^`([^`]*)`$/, '$1') : below;
  return { name: name.toLowerCase(), value, item: first ? { ...item, end: item.start + 1 } : item };
}

/** Every field but `after`, whose ids can only be looked up once all tasks are known. */
export function applyField(task: ParsedTask, { name, value, item }: Field, diagnostics: Diagnostics): void {
  const line = item.start + 1;
  if (!value) throw diagnostics.invalid(line, `"${name}" of task "${task.id ?? task.title}" has no value.`);
  switch (name) {
    case 'files':
      task.files = task.files.concat(splitList(value).flatMap((path) => cleanPath(path) ?? []));
      return;
    case 'verify':
      if (task.verify && (task.verify === NO_GATE || meansNoGate(value))) {
        throw diagnostics.invalid(line, '"verify: none" cannot stand beside another "verify".');
      }
      task.verify = meansNoGate(value) ? NO_GATE : bothOf(task.verify, value);
      return;
    case 'run':
      task.run = bothOf(task.run, value);
      return;
    case 'model':
    case 'role':
    case 'host':
    case 'plan':
      task[name] = value;
      return;
    case 'timeout':
      task.timeoutSeconds = secondsIn(value, line, diagnostics);
      return;
    case 'budget':
      task.budgetUsd = dollarsIn(value, line, diagnostics);
  }
}

export function meansNoGate(value: string): boolean {
  return value.toLowerCase() === NO_GATE;
}

function bothOf(first: string | undefined, second: string): string {
  return first ? `(${first}\n) && (${second}\n)` : second;
}

export function idsIn(value: string): string[] {
  return splitList(value).flatMap((part) => part.split(/\s+/));
}

export function dedent(lines: string[]): string {
  const indents = lines.filter((line) => line.trim()).map((line) => line.search(/\S/));
  const indent = indents.reduce((least, next) => Math.min(least, next), Infinity);
  return lines
    .map((line) => line.slice(indent))
    .join('\n')
    .trim();
}

function secondsIn(duration: string, line: number, diagnostics: Diagnostics): number {
  const spelled = duration.toLowerCase();
  const parts = [...spelled.matchAll(DURATION_PART)];
  const seconds = parts.reduce((sum, [, amount, unit = '']) => sum + Number(amount) * (SECONDS_IN[unit] ?? 0), 0);
  const rest = spelled.replace(DURATION_PART, '');
  if (rest === '' && seconds > 0 && seconds <= LONGEST_TIMEOUT_SECONDS) return seconds;
  throw diagnostics.invalid(line, `"${duration}" is not a timeout.`, 'Write it as 90s, 30m or 2h, up to 14 days.');
}

function dollarsIn(amount: string, line: number, diagnostics: Diagnostics): number {
  const usd = Number(/^(?:usd\s*|\$\s*)?(\d*\.?\d+)\s*(?:usd|\$|dollars?)?$/i.exec(amount)?.[1]);
  if (usd > 0) return usd;
  throw diagnostics.invalid(line, `"${amount}" is not a budget.`, 'Write it in US dollars, above zero, as 2 or $0.50.');
}
