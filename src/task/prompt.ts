/* A worker's first prompt, and the messages that myco sends it later. */

import { firstThatFit } from '../context/request-room.ts';
import type { Address } from '../core/address.ts';
import type { ErrorInfo } from '../core/errors.ts';
import { clipped, text, type Content } from '../core/messages.ts';
import { paragraphs, someOf } from '../core/text.ts';
import { LOCAL } from '../hosts/host.ts';
import { NO_GATE } from '../plan/plan.ts';
import type { TaskSpec } from '../rollout/plan-records.ts';
import type { EntryOf } from '../rollout/records.ts';
import type { WipConflict } from '../workspace/worktree/work-in-progress.ts';
import type { Rules, TaskCheckout } from '../workspace/workspace.ts';
import type { OtherWork } from './other-work.ts';

const LONGEST_REPORT = 6000;
const LONGEST_HUNK = 2000;
const SHORT_COMMIT = 12;
const MERGED_FILES_BYTES = 250;

const ON_ASKING =
  'Where a wrong guess is cheap to put right, make it, and list it in `assumptions`. Report blocked only if one ' +
  'would waste the work or do harm, or if another open task must merge first.';

/** What every worker of a plan is told. */
export interface PlanContext {
  rules: Rules;
  /** The plan's shared text and documents. Absent for a spawned child, which gets its context from its parent. */
  plan?: { context: string; startedIn?: string; documents: string[]; earlierReports?: OtherWork[] };
  /** The gate of the merged whole. No worker is shown it, but changes that weaken it are looked for, as for the other gates. */
  accept?: string;
}

/** What a task is told of the work before it. */
export interface UpstreamContext {
  /** The reports of the tasks that this one is `after`. */
  reports: { id: string; title: string; summary: string; assumptions: string[] }[];
  /** What the user said to the tasks that this task waits for, directly or not, or to the whole plan. */
  corrections: { agent: string; text: string }[];
  /** How the base fails its gate, until a task has fixed that. */
  redBase: ErrorInfo | undefined;
}

/** Builds a worker's first prompt. The text that a plan's tasks share comes first, byte for byte the same, so that providers cache it. */
export function taskPrompt(
  planContext: PlanContext,
  task: TaskSpec,
  address: Address,
  checkout: TaskCheckout,
  { reports, corrections, redBase }: UpstreamContext,
  mergedFiles: string[],
): Content {
  if (!planContext.plan)
    return text(
      paragraphs(`Your folder is ${whereIs(checkout)}. ${folderRules(planContext.rules, checkout)}`, stateOf(checkout)),
    );
  const filesNamed = firstThatFit(mergedFiles, MERGED_FILES_BYTES).length || 1;
  const own = paragraphs(
    reports.length > 0 && '# Reports of the tasks before yours',
    ...reports.map(reportText),
    corrections.length > 0 && '# Corrections from the user, which may bear on your task',
    ...corrections.map(({ agent, text: words }) => `To ${agent}: ${clipped(words, LONGEST_REPORT)}`),
    redBase && `# The project fails its checks before you start\n\n${quoted(redBase)}`,
    redBase && 'Your work is accepted only when they pass, so making them pass is part of your task.',
    '# Your folder',
    `You are ${address}, and your folder is ${whereIs(checkout)}.`,
    stateOf(checkout),
    mergedFiles.length > 0 && `Since the session began, other tasks have changed ${someOf(mergedFiles, filesNamed)}.`,
    taskText(task),
  );
  const { context, startedIn, documents, earlierReports = [] } = planContext.plan;
  const earlier = earlierReports.map(({ id, report }) => `## ${id}: ${report}`);
  const where =
    startedIn &&
    checkout.branch &&
    `The user started the plan in the subfolder ${startedIn}/, so its paths may be relative to that. Your folder is the root of the repository.`;
  const reading = documents.length > 0 ? ` For reading only: ${documents.join(', ')}.` : '';
  const how = `${folderRules(planContext.rules, checkout)}${reading} myco ticks the boxes of the plan.`;
  return [
    {
      type: 'text',
      text: paragraphs(
        'You are doing one task of a plan.',
        context,
        earlier.length > 0 && '# Reports of tasks that were done in earlier runs',
        ...earlier,
        how,
        where || undefined,
        ON_ASKING,
      ),
      shared: true,
    },
    ...text(own),
  ];
}

/** What the plan says of one task. */
export function taskText({ id, title, body, files, verify }: TaskSpec): string {
  return paragraphs(
    files.length > 0 && `Your task is expected to touch ${files.join(', ')}.`,
    verify === NO_GATE
      ? 'Your task alone is exempt from the checks: it may leave them failing, if that is what it asks for.'
      : verify && `Your task must also pass \`${verify}\`.`,
    `# Your task: ${id}`,
    title,
    body,
  );
}

/** Added to the prompt of a task that includes a plan. Its worker starts only if the subplan's result is sent back. */
export function subplanNote({ subplan }: TaskSpec): Content {
  return subplan
    ? text(`Other workers have done this task, by running ${subplan.name}. Their work is in your folder.`)
    : [];
}

/** Replaces `subplanNote` on a retry. It lists the subplan's unfinished tasks, which the worker must now do itself. */
export function unfinishedSubplanNote({ subplan }: TaskSpec, isDone: (id: string) => boolean): Content {
  if (!subplan) return [];
  const left = subplan.tasks
    .filter(({ id }) => !isDone(id))
    .map(({ id, title, body }) => paragraphs(`## ${id}: ${title}`, body));
  return text(
    paragraphs(`This task is to carry out ${subplan.name}. These of its tasks are left, and are yours:`, ...left),
  );
}

export function lostWorkMessage({ folder }: TaskCheckout): Content {
  return text(
    `Your folder is now ${folder}, and has been made afresh from the last commit that myco had of your work. What you ` +
      'changed after that is gone. Look at what is there, do again what is missing, and then report.',
  );
}

export function newFolderMessage(checkout: TaskCheckout): Content {
  return text(`Your task has been started again. Your folder is now ${whereIs(checkout)}; never use your old one.`);
}

export function takenBackMessage(checkout: TaskCheckout): Content {
  return text(
    `The integration branch failed in a fresh checkout, so your work is being gated again. It is now in ${whereIs(checkout)}; never use your old folder.`,
  );
}

export function movedHostMessage(from: string, checkout: TaskCheckout): Content {
  return text(
    `The host ${from} has stayed down, so your task has moved, and your folder is now ${whereIs(checkout)}. Your shells and jobs were lost.`,
  );
}

export function conflictWarning(other: Address, { path, ours, theirs }: WipConflict): Content {
  const side = (lines: string): string => clipped(lines, LONGEST_HUNK).replace(/(?<=[^\n])$/, '\n');
  return text(
    paragraphs(
      `Early warning: ${other} is changing ${path} too, and as things stand your work will conflict with theirs.`,
      ours !== undefined &&
        theirs !== undefined &&
        `<<<<<<< yours\n${side(ours)}=======\n${side(theirs)}>>>>>>> ${other}`,
      `They have been told as well. If you can, keep clear of those lines, or agree with them by \`send\`. Otherwise carry on: whoever merges second resolves it.`,
    ),
  );
}

export function rejectionMessage(rejection: EntryOf<'task.returned'>, attempts: number): Content {
  const { error, advice, attempt, challenges } = rejection;
  return text(
    paragraphs(
      `Your work was not accepted${challenges ? ' yet' : ''}. ${quoted(error)}`,
      advice,
      'Then call `report`. If the task cannot be done properly, report failed and say why: that is an honest way out, ' +
        'and far better than work that only looks done.',
      challenges ? 'This costs you no attempt.' : `This is attempt ${attempt} of ${attempts}.`,
    ),
  );
}

function reportText({ id, title, summary, assumptions }: UpstreamContext['reports'][number]): string {
  const assumed = assumptions.map((assumption) => `Assumed: ${assumption}`).join('\n');
  return paragraphs(`## ${id}: ${title}`, clipped(summary, LONGEST_REPORT), clipped(assumed, LONGEST_REPORT));
}

function whereIs({ folder, sandboxed: { host } }: TaskCheckout): string {
  return host.name === LOCAL ? folder : `${folder}, on the host ${host.name}`;
}

/** Tells the worker its branch and base, and whether `setup` has run, which it would otherwise spend a turn to find out. */
function stateOf({ branch, base, setupCommand }: TaskCheckout): string {
  const commit = base.slice(0, SHORT_COMMIT);
  const facts = [
    branch && `Its branch is ${branch}, from ${commit}: \`git diff ${commit}\` shows your changes to tracked files.`,
    setupCommand && `\`${setupCommand}\` has already run there.`,
  ];
  return facts.filter(Boolean).join(' ');
}

function folderRules(rules: Rules, checkout: TaskCheckout): string {
  const how = [
    checkout.branch
      ? 'Your folder is your own git worktree. myco commits and merges what you leave.'
      : 'Other tasks work in the same folder at the same time. Leave alone what is theirs, and do not commit.',
    rules.verify && `The work must pass \`${rules.verify}\`.`,
    rules.protect.length > 0 && `You may not change ${rules.protect.join(', ')}.`,
  ];
  return how.filter(Boolean).join(' ');
}

function quoted({ message, output }: ErrorInfo): string {
  return output ? `${message}\n\n<output>\n${output.trimEnd()}\n</output>` : message;
}
