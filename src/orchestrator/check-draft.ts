import { MycoError } from '../core/errors.ts';
import { parsePlan } from '../plan/parse.ts';
import type { Plan, Task } from '../plan/plan.ts';

const DRAFT_NAME = 'draft';
const FENCED = /^(`{3,}|~{3,})[^\n]*\n([^]*)^\1[ \t]*$/m;
const TASK = /^\s*(?:[-*+]|\d+[.)])\s+\[.\]/m;

export interface CheckedDraft {
  markdown: string;
  plan: Plan;
  warnings: string[];
}

/** Extracts and validates the plan that a model drafted. Throws `PlanInvalid`, with a message that the model can act on. */
export function checkDraft(answer: string, original: Plan | undefined, agents?: readonly string[]): CheckedDraft {
  const written = `${unwrap(answer).trim()}\n`;
  const drafted = parsePlan(DRAFT_NAME, Buffer.from(written), undefined, agents);
  if (drafted.dialect !== 'myco') {
    throw new MycoError('PlanInvalid', 'it is not in the form that was asked for.', {
      hint: 'Write each task as `- [ ] id: Title`.',
    });
  }
  const ticked = new Map(original?.tasks.map(({ id, done }) => [id, done]));
  const wrong = drafted.tasks.find(({ id, done }) => done !== (ticked.get(id) ?? (original ? false : done)));
  if (wrong) {
    const message = `${DRAFT_NAME}:${wrong.line}: the box of "${wrong.id}" is not as in the original.`;
    throw new MycoError('PlanInvalid', message, { hint: 'Keep each box as it is.' });
  }

  const markdown = original ? withOriginal(written, drafted, original) : written;
  const plan = parsePlan(DRAFT_NAME, Buffer.from(markdown), undefined, agents);
  const kept = new Set(plan.tasks.map(({ id }) => id));
  const dropped =
    original?.tasks.filter(({ id, done, optionalReason }) => !done && !optionalReason && !kept.has(id)) ?? [];
  const warnings = plan.warnings.map(({ line, message }) => `Line ${line} of the draft: ${message}`);
  if (dropped.length > 0)
    warnings.push(`The draft has no task called ${dropped.map(({ id }) => id).join(', ')}, which the original has.`);
  return { markdown, plan, warnings };
}

/** Strips the code fence that a model may put around a plan, or a sentence before the front matter. */
function unwrap(answer: string): string {
  const fenced = FENCED.exec(answer);
  const inner = fenced?.[2] ?? '';
  if (fenced && TASK.test(inner) && !TASK.test(answer.slice(0, fenced.index))) return inner;
  const frontMatter = answer.search(
    /^---\n(?:agent|setup|verify|copy|protect|order|accept|review|strict|fail_first):/m,
  );
  return frontMatter > 0 && !TASK.test(answer.slice(0, frontMatter)) ? answer.slice(frontMatter) : answer;
}

/** Copies the original plan's task bodies, fields, settings and context into the draft, since a model may not copy them exactly. */
function withOriginal(markdown: string, drafted: Plan, original: Plan): string {
  const lines = markdown.split('\n');
  const sources = new Map(original.tasks.map((task) => [task.id, task]));
  for (const task of drafted.tasks.toReversed()) {
    const source = sources.get(task.id);
    if (!source || task.done) continue;
    const indent = ' '.repeat((lines[task.line - 1] ?? '').indexOf('['));
    const carried = [...(source.body ? inFence(source.body) : []), ...missingFields(task, source)];
    lines.splice(task.line, 0, ...carried.map((each) => (each ? indent + each : '')));
  }
  const settings = (
    ['agent', 'setup', 'verify', 'copy', 'protect', 'accept', 'review', 'strict', 'fail_first', 'escalate'] as const
  )
    .filter((key) => original.settings[key] !== undefined && drafted.settings[key] === undefined)
    .map((key) => `${key}: ${JSON.stringify(original.settings[key])}`);
  if (settings.length > 0 && lines[0]?.trim() === '---') lines.splice(1, 0, ...settings);
  else if (settings.length > 0) lines.unshift('---', ...settings, '---');
  const context = original.context ? ['', `From ${original.file}:`, '', ...inFence(original.context), ''] : [];
  return [...lines, ...context].join('\n');
}

function fieldsOf(task: Task): Record<string, string | undefined> {
  const { run, plan, verify, role, agent, model, host, timeoutSeconds, budgetUsd, review, failFirst } = task;
  const timeout = timeoutSeconds === undefined ? undefined : `${timeoutSeconds}s`;
  return {
    run,
    plan,
    verify,
    role,
    agent,
    model,
    host,
    timeout,
    budget: budgetUsd?.toString(),
    review: review?.toString(),
    fail_first: failFirst,
    escalate: task.escalate && (task.escalate.join(', ') || 'none'),
  };
}

function missingFields(drafted: Task, source: Task): string[] {
  const present = fieldsOf(drafted);
  return Object.entries(fieldsOf(source)).flatMap(([name, value]) => {
    if (value === undefined || present[name] !== undefined) return [];
    return value.includes('\n')
      ? [`- ${name}:`, ...inFence(value).map((line) => `  ${line}`)]
      : [`- ${name}: ${value}`];
  });
}

/** Wraps text in a fence that the text cannot close, so that no line of it is parsed as a task or a field. */
function inFence(text: string): string[] {
  const longest = (text.match(/~+/g) ?? []).reduce((most, run) => Math.max(most, run.length), 3);
  const fence = '~'.repeat(longest + 1);
  return [fence, ...text.split('\n'), fence];
}
