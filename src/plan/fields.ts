/* Reads the `- name: value` fields under a task, such as `- verify: npm test` or `- timeout: 30m`. */
import { failFirstValue, reviewValue, withAgentPrefix } from './check-settings.ts';
import { splitList, splitModels } from './front-matter.ts';
import type { ListItem, Outline } from './outline.ts';
import { cleanPath } from './paths-in-text.ts';
import { NO_GATE, type Diagnostics } from './plan.ts';
import type { ParsedTask } from './reader.ts';
import { namesAgent } from './agent-names.ts';

export const FIELD_NAMES = [
  'after',
  'files',
  'verify',
  'run',
  'model',
  'timeout',
  'role',
  'host',
  'budget',
  'plan',
  'review',
  'fail_first',
  'escalate',
];
const FIELD = new RegExp(`^\\**(agent|${FIELD_NAMES.join('|')})\\**\\s*:(?:\\*\\*)?\\s*(.*)$`, 'i');
const DURATION_PART = /(\d{1,9}(?:\.\d{1,9})?)\s*([smh])(?:ec(?:ond)?s?|in(?:ute)?s?|ours?|rs?)?(?![a-z])\s*/g;
const SECONDS_IN: Record<string, number> = { s: 1, m: 60, h: 3600 };
const MAX_TIMEOUT_SECONDS = 14 * 24 * 3600;

export interface Field {
  name: string;
  value: string;
  item: ListItem;
}

/**
 * The fields under a list item. A line that names an agent counts only if that agent is in `agents`.
 * Dialect detection passes no `agents`, so that it does not depend on the config.
 */
export function fieldsOf(item: ListItem, { lines }: Outline, agents: readonly string[] = []): Field[] {
  return item.children.flatMap((child) => fieldOf(child, lines, agents) ?? []);
}

function fieldOf(item: ListItem, lines: string[], agents: readonly string[]): Field | undefined {
  const [, name, first] = (item.mark === undefined && FIELD.exec(item.text)) || [];
  if (name === undefined || first === undefined) return undefined;
  // The value is the rest of the bullet's line or, if that is empty, the list or code block below the bullet.
  const below = item.children.length
    ? item.children.map((child) => child.text).join(/^(run|verify)$/i.test(name) ? ' && ' : ', ')
    : dedent(lines.slice(item.start + 1, item.end).filter((line) => !/^\s*(```|~~~)/.test(line)));
  const written = first ? first.replace(/^`([^`]*)`$/, '$1') : below;
  const value = name.toLowerCase() === 'review' ? withAgentPrefix(written, agents) : written;
  if (name.toLowerCase() === 'agent' && !namesAgent(value, agents)) return undefined;
  // Lines such as `review: the docs` and `escalate: to the team` are part of the task's text, not settings.
  if (name.toLowerCase() === 'review' && !reviewValue.safeParse(value).success) return undefined;
  if (name.toLowerCase() === 'escalate' && splitModels(value).some((model) => /\s/.test(model))) return undefined;
  return { name: name.toLowerCase(), value, item: first ? { ...item, end: item.start + 1 } : item };
}

/** Sets a field on a task. `after` is left to the caller: its ids can be looked up only once all tasks exist. */
export function applyField(task: ParsedTask, { name, value, item }: Field, diagnostics: Diagnostics): void {
  const line = item.start + 1;
  if (!value) throw diagnostics.invalid(line, `"${name}" of task "${task.id ?? task.title}" has no value.`);
  switch (name) {
    case 'files': {
      const paths = splitList(value).flatMap((path) => cleanPath(path) ?? []);
      task.files = task.files.concat(paths);
      task.statedFiles = paths.concat(task.statedFiles ?? []);
      return;
    }
    case 'verify':
      if (task.verify && (task.verify === NO_GATE || meansNoGate(value))) {
        throw diagnostics.invalid(line, '"verify: none" cannot stand beside another "verify".');
      }
      task.verify = meansNoGate(value) ? NO_GATE : joinCommands(task.verify, value);
      return;
    case 'run':
      task.run = joinCommands(task.run, value);
      return;
    case 'agent':
    case 'model':
    case 'role':
    case 'host':
    case 'plan':
      task[name] = value;
      return;
    case 'review':
      task.review = reviewValue.parse(value);
      return;
    case 'escalate':
      task.escalate = splitModels(value);
      return;
    case 'fail_first':
      task.failFirst = failFirstValue.safeParse(value).data;
      if (task.failFirst) return;
      throw diagnostics.invalid(line, `"${value}" is not a value of fail_first.`, 'Write off, report or require.');
    case 'timeout':
      task.timeoutSeconds = parseTimeout(value, line, diagnostics);
      return;
    case 'budget':
      task.budgetUsd = parseBudget(value, line, diagnostics);
  }
}

export function meansNoGate(value: string): boolean {
  return value.toLowerCase() === NO_GATE;
}

function joinCommands(first: string | undefined, second: string): string {
  return first ? `(${first}\n) && (${second}\n)` : second;
}

export function splitIds(value: string): string[] {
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

function parseTimeout(duration: string, line: number, diagnostics: Diagnostics): number {
  const spelled = duration.toLowerCase();
  const parts = [...spelled.matchAll(DURATION_PART)];
  const seconds = parts.reduce((sum, [, amount, unit = '']) => sum + Number(amount) * (SECONDS_IN[unit] ?? 0), 0);
  const rest = spelled.replace(DURATION_PART, '');
  if (rest === '' && seconds > 0 && seconds <= MAX_TIMEOUT_SECONDS) return seconds;
  throw diagnostics.invalid(line, `"${duration}" is not a timeout.`, 'Write it as 90s, 30m or 2h, up to 14 days.');
}

function parseBudget(amount: string, line: number, diagnostics: Diagnostics): number {
  const usd = Number(/^(?:usd\s*|\$\s*)?(\d*\.?\d+)\s*(?:usd|\$|dollars?)?$/i.exec(amount)?.[1]);
  if (usd > 0) return usd;
  throw diagnostics.invalid(line, `"${amount}" is not a budget.`, 'Write it in US dollars, above zero, as 2 or $0.50.');
}
