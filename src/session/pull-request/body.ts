/* The body of a pull request: what needs attention, and then each task with its evidence and cost. */
import { ROOT } from '../../core/address.ts';
import { startOf } from '../../core/cuts.ts';
import type { Evidence } from '../../core/evidence.ts';
import { paragraphs } from '../../core/text.ts';
import { dollars, type Usage } from '../../core/usage.ts';
import type { SessionState } from '../../rollout/state.ts';
import { attentionOf, evidenceOfWhole, type Attention } from '../control/attention.ts';
import { tasksOf, type TaskView } from '../control/views.ts';
import type { Publicise } from './public-text.ts';

const [START, END] = ['<!-- myco:report -->', '<!-- /myco:report -->'];
/** GitHub takes 65,536 characters, and Gitea on MySQL as many bytes. */
const MOST_BYTES = 65_000;
const LONGEST_PASSAGE = 1200;
const LEFT_OUT = 'The rest does not fit here. `myco report` has all of it.';

/** Checks whose detail is the same for every task when they pass, so that the body lists them on one line. */
const ROUTINE_CHECKS: Evidence['check'][] = ['report', 'tests-kept', 'gate-files', 'stray-files', 'kept-others-work'];

const HEADINGS: Record<Attention['kind'], string> = {
  question: 'asks',
  failed: 'failed',
  flagged: 'is flagged',
  assumption: 'assumed',
  'follow-up': 'leaves a follow-up',
};

/** Puts the session's report into `body`, in place of the one before. What a person has written around it stays. */
export function withReport(body: string, state: SessionState, publicise: Publicise): string {
  const start = body.indexOf(START);
  const end = body.indexOf(END, start);
  const [before, after] =
    start >= 0 && end >= 0 ? [body.slice(0, start), body.slice(end + END.length)] : [body && `${body}\n\n`, ''];
  let room = MOST_BYTES - Buffer.byteLength(paragraphs(before, START, LEFT_OUT, END, after));
  const blocks = blocksOf(state, publicise);
  const kept = blocks.filter((block) => (room -= Buffer.byteLength(block) + 2) >= 0);
  return before + paragraphs(START, ...kept, kept.length < blocks.length && LEFT_OUT, END) + after;
}

/**
 * Whether one of the plan's own tasks is not done, which keeps the pull request a draft. Tasks that myco added do not count,
 * since a later task may have fixed what a failed one was for.
 */
export function isUnfinished({ plans, tasks }: SessionState): boolean {
  const { started, fixTasks = [] } = plans.get(ROOT) ?? {};
  return (started?.tasks ?? [])
    .flatMap(({ task }) => tasks.get(task) ?? [])
    .some(({ id, open, status }) => open && status !== 'done' && !fixTasks.includes(id));
}

function blocksOf(state: SessionState, publicise: Publicise): string[] {
  const line = (text: string): string => lineOf(text, publicise);
  const tasks = tasksOf(state, state.lastTime).filter(({ selected }) => selected);
  const done = tasks.filter(({ status }) => status === 'done').length;
  const attention = attentionOf(state).map(
    ({ task, kind, text }) => `- **${line(task ?? 'The plan')} ${HEADINGS[kind]}:** ${line(text)}`,
  );
  const whole = evidenceLines(evidenceOfWhole(state), publicise);
  return [
    `${done} of ${tasks.length} done by myco, in session \`${state.header?.id}\`. ${costOf(state.usage)}`,
    ...(attention.length > 0 ? ['## Needs attention', ...attention] : []),
    ...(whole ? ['## The whole', whole] : []),
    '## Tasks',
    ...tasks.flatMap((task) => taskBlocks(task, publicise)),
  ];
}

function taskBlocks(task: TaskView, publicise: Publicise): string[] {
  const { path, title, status, commit, empty, summary, evidence, usage, subtasks } = task;
  const outcome = empty ? 'done, with no change' : commit ? `${status} in ${startOf(commit, 10)}` : status;
  const block = paragraphs(
    `### ${lineOf(`${path.slice(1)}: ${title}`, publicise)}`,
    `It ${status === 'failed' ? 'has' : 'is'} ${outcome}. ${costOf(usage)}`,
    summary ? `> ${publicise(summary, LONGEST_PASSAGE)}` : '',
    evidenceLines(evidence, publicise),
  );
  return [block, ...subtasks.filter(({ selected }) => selected).flatMap((inner) => taskBlocks(inner, publicise))];
}

function evidenceLines(evidence: Evidence[], publicise: Publicise): string {
  const routine = evidence.filter(({ check, outcome }) => outcome === 'passed' && ROUTINE_CHECKS.includes(check));
  const lines = evidence
    .filter((each) => each.outcome !== 'skipped' && !routine.includes(each))
    .map(({ check, outcome, detail }) => `- \`${check}\` ${outcome}: ${lineOf(detail, publicise)}`);
  if (routine.length > 0) lines.push(`- ${routine.map(({ check }) => `\`${check}\``).join(', ')} passed.`);
  return lines.join('\n');
}

function lineOf(text: string, publicise: Publicise): string {
  return publicise(text.replace(/\s+/g, ' ').trim(), LONGEST_PASSAGE);
}

function costOf({ costUsd }: Usage): string {
  return costUsd === null ? 'The cost is not known.' : `It cost ${dollars(costUsd)}.`;
}
