/* The questions, failures and flags that need the user. A run's summary, `myco report` and the HTML report start with them. */
import type { Attention, ErrorInfo, Report, TaskView } from '../src/index.ts';

export interface AttentionItem {
  kind: Attention['kind'];
  /** Whose item it is and of what kind, such as "api is flagged". */
  heading: string;
  /** What was found, and what the worker said of it. */
  passages: string[];
  /** The end of what a failed command printed. */
  output?: string;
  hint?: string;
  /** The branch that keeps work which did not merge. */
  branch?: string;
}

interface Findings {
  attention: Attention[];
  /** Every task, with the nested ones. */
  tasks: Pick<TaskView, 'path' | 'error' | 'branch'>[];
  error: ErrorInfo | null;
}

const VERBS: Record<Attention['kind'], string> = {
  question: 'asks',
  failed: 'failed',
  flagged: 'is flagged',
  assumption: 'assumed',
  'follow-up': 'leaves a follow-up',
};

const STOPS: Partial<Record<Report['status'], string>> = { paused: 'is paused', cancelled: 'was cancelled' };

const BEFORE_WORKERS_WORDS = /\s(?=Its worker (?:last )?said: )/;

/** The items in order of urgency. The failures of one task make one item, and so do its flags. */
export function attentionItems({ attention, tasks, error }: Findings): AttentionItem[] {
  const tasksByName = new Map(tasks.map((task) => [task.path.slice(1), task]));
  const groups = new Map<string, Omit<Attention, 'text'> & { texts: string[] }>();
  for (const [index, { task, kind, text }] of attention.entries()) {
    const key = kind === 'failed' || kind === 'flagged' ? `${kind} ${task ?? ''}` : String(index);
    groups.set(key, { task, kind, texts: [...(groups.get(key)?.texts ?? []), text] });
  }
  return [...groups.values()].map(({ task, kind, texts }) => {
    const stopped = task !== null && (kind === 'failed' || kind === 'question') ? tasksByName.get(task) : undefined;
    const cause = task === null && error && texts.includes(error.message) ? error : stopped?.error;
    return {
      kind,
      heading: `${task ?? 'The plan'} ${VERBS[kind]}`,
      passages: withoutRepeats(texts.flatMap((text) => text.split(BEFORE_WORKERS_WORDS)).map((text) => text.trim())),
      output: cause?.output,
      hint: cause?.hint,
      branch: stopped?.branch ?? undefined,
    };
  });
}

/** Whether the session's error is what `accept` or the last review found, and so is among the items already. */
export function isErrorAnItem({ attention, error }: Omit<Findings, 'tasks'>): boolean {
  return attention.some(({ task, text }) => task === null && text === error?.message);
}

/** The items of a report. A session error that is not yet among them is inserted right after the questions. */
export function itemsOfReport(report: Findings & Pick<Report, 'status'>): AttentionItem[] {
  const items = attentionItems(report);
  if (!report.error || isErrorAnItem(report)) return items;
  const { message, output, hint } = report.error;
  const heading = `The session ${STOPS[report.status] ?? VERBS.failed}`;
  const questions = items.filter(({ kind }) => kind === 'question').length;
  return items.toSpliced(questions, 0, { kind: 'failed', heading, passages: [message], output, hint });
}

/** Drops repeated passages. A worker's one answer may explain several flags, and a task's error may quote its nested plan's. */
function withoutRepeats(passages: string[]): string[] {
  const distinct = passages.filter((passage, index) => passages.lastIndexOf(passage) === index);
  return distinct.filter((passage) => !distinct.some((other) => other !== passage && other.startsWith(passage)));
}
