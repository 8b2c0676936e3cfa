import { MycoError } from '../core/errors.ts';
import { parsePlan } from '../plan/parse.ts';
import type { Plan } from '../plan/plan.ts';

const NAME = 'draft';
const FENCED = /^(`{3,}|~{3,})[^\n]*\n([^]*)^\1[ \t]*$/m;
const TASK = /^\s*(?:[-*+]|\d+[.)])\s+\[.\]/m;

export interface CheckedDraft {
  markdown: string;
  plan: Plan;
  warnings: string[];
}

/** The plan in a model's answer. Throws `PlanInvalid`, in words that the model can act on. */
export function checkDraft(answer: string, original: Plan | undefined): CheckedDraft {
  const written = `${unwrapped(answer).trim()}\n`;
  const drafted = parsePlan(NAME, Buffer.from(written));
  if (drafted.dialect !== 'myco') {
    throw new MycoError('PlanInvalid', 'it is not in the form that was asked for.', {
      hint: 'Write each task as `- [ ] id: Title`.',
    });
  }
  const ticked = new Map(original?.tasks.map(({ id, done }) => [id, done]));
  const wrong = drafted.tasks.find(({ id, done }) => done !== (ticked.get(id) ?? done));
  if (wrong) {
    throw new MycoError('PlanInvalid', `${NAME}:${wrong.line}: the box of "${wrong.id}" is not as in the original.`, {
      hint: 'Keep each box as it is.',
    });
  }

  const markdown = original ? withBriefs(written, drafted, original) : written;
  const plan = parsePlan(NAME, Buffer.from(markdown));
  const kept = new Set(plan.tasks.map(({ id }) => id));
  const dropped = original?.tasks.filter(({ id, done }) => !done && !kept.has(id)) ?? [];
  const warnings = plan.warnings.map(({ line, message }) => `Line ${line} of the draft: ${message}`);
  if (dropped.length > 0)
    warnings.push(`The draft has no task called ${dropped.map(({ id }) => id).join(', ')}, which the original has.`);
  return { markdown, plan, warnings };
}

/** Models like to put a document in a fence, or a sentence before its front matter. */
function unwrapped(answer: string): string {
  const fenced = FENCED.exec(answer);
  const inner = fenced?.[2] ?? '';
  if (fenced && TASK.test(inner) && !TASK.test(answer.slice(0, fenced.index))) return inner;
  const frontMatter = answer.search(/^---\n(?:setup|verify|copy|protect|order):/m);
  return frontMatter > 0 && !TASK.test(answer.slice(0, frontMatter)) ? answer.slice(frontMatter) : answer;
}

/** Copies what the original says word for word, which a model cannot be relied on to do. */
function withBriefs(markdown: string, drafted: Plan, original: Plan): string {
  const lines = markdown.split('\n');
  const briefs = new Map(original.tasks.map(({ id, body }) => [id, body]));
  for (const { id, line, done } of drafted.tasks.toReversed()) {
    const brief = briefs.get(id);
    const indent = ' '.repeat((lines[line - 1] ?? '').indexOf('['));
    if (brief && !done) lines.splice(line, 0, ...quoted(brief).map((each) => (each ? indent + each : '')));
  }
  const context = original.context ? ['', `From ${original.file}:`, '', ...quoted(original.context), ''] : [];
  return [...lines, ...context].join('\n');
}

/** In a fence that nothing in it can close, so that none of it is read as a task or a field. */
function quoted(words: string): string[] {
  const longest = (words.match(/~+/g) ?? []).reduce((most, run) => Math.max(most, run.length), 3);
  const fence = '~'.repeat(longest + 1);
  return [fence, ...words.split('\n'), fence];
}
