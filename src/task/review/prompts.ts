/* What a reviewer is given: the brief, the steering, the reports, the flags and the diff. */

import { characterStart } from '../../core/cuts.ts';
import { text, type Content } from '../../core/messages.ts';
import { paragraphs, shortened } from '../../core/text.ts';
import type { Git } from '../../git/git.ts';
import type { AgentFacts } from '../../rollout/agent-facts.ts';
import { flagsOf } from '../../rollout/evidence-facts.ts';
import type { TaskFacts } from '../../rollout/plan-facts.ts';
import type { TaskSpec } from '../../rollout/plan-records.ts';
import { gatesOf } from '../../workspace/workspace.ts';
import type { CommittedTask } from '../task.ts';

const LONGEST_DIFF = 40_000;
const LONGEST_FILE_LIST = 4000;
/** The most characters for the texts of all a plan's tasks. Each task gets an equal share, but no less than `SHORTEST_TASK`. */
const LONGEST_TASK_LIST = 60_000;
const SHORTEST_TASK = 200;

const JUDGE_FLAGS = 'Judge each. Object unless the task, or what you see in the code, bears the reason out.';

/** The merged whole of a plan. */
export interface WholeWork {
  context: string;
  tasks: { spec: TaskSpec; facts: Readonly<TaskFacts> }[];
  /** The ids of the plan's open tasks that this run leaves out. */
  leftOut: string[];
  steered: readonly AgentFacts[];
  git: Git;
  from: string;
  to: string;
}

export async function taskReviewPrompt(task: CommittedTask, steered: AgentFacts[]): Promise<Content> {
  const { spec, facts, checkout, upstream, from } = task;
  const { rules, plan } = task.deps.planContext;
  const flags = flagsOf(facts.checks);
  const gates = gatesOf(rules, spec).map((gate) => `\`${gate}\``);
  const own = paragraphs(
    `# The task: ${spec.id}`,
    spec.title,
    spec.body,
    section('What the user has said since', [
      ...upstream.corrections.map(({ text: words }) => words),
      ...steersOf(steered),
    ]),
    section("The worker's report", [reportOf(facts)]),
    section('What the checks have flagged', flags.length > 0 ? [...flags, JUDGE_FLAGS] : []),
    `The work is checked out in your folder, ${checkout.folder}.`,
    gates.length > 0 ? `It has passed ${gates.join(' and ')}.` : 'It has no gate, so nothing has tested it.',
    await diffSection(checkout.projectGit, from, checkout.submittedCommit),
  );
  return [
    { type: 'text', text: paragraphs('You are reviewing one task of a plan.', plan?.context), shared: true },
    ...text(own),
  ];
}

export async function wholeReviewPrompt(whole: WholeWork, folder: string): Promise<Content> {
  const { context, tasks, leftOut, steered, git, from, to } = whole;
  const room = Math.max(SHORTEST_TASK, Math.floor(LONGEST_TASK_LIST / tasks.length));
  const describe = ({ spec, facts }: WholeWork['tasks'][number]): string => {
    const flags = flagsOf(facts.checks).map((flag) => `Flagged: ${flag}`);
    return shortened(
      paragraphs(`## ${spec.id}: ${spec.title}`, spec.body, `Its report: ${reportOf(facts)}`, ...flags),
      room,
    );
  };
  return text(
    paragraphs(
      'You are reviewing the merged work of a whole plan. Each task has passed its own checks. Look for what none of those could ' +
        'see: something that the plan asks for and no task did, and parts that do not fit together.',
      section('The plan', [context, ...tasks.map(describe)]),
      leftOut.length > 0 &&
        `These tasks of the plan are not part of this run, so their work is not missing: ${leftOut.join(', ')}.`,
      section('What the user has said since', [...new Set(steersOf(steered))]),
      `The work is checked out in your folder, ${folder}.`,
      await diffSection(git, from, to),
    ),
  );
}

function reportOf({ submission, ending, reports }: Readonly<TaskFacts>): string {
  const assumptions = [...reports.assumptions].map((assumption) => `Assumed: ${assumption}`);
  return paragraphs(ending?.summary ?? submission?.summary, ...assumptions);
}

function steersOf(agents: readonly AgentFacts[]): string[] {
  return agents.flatMap(({ steering }) => steering.map(({ text: words }) => words));
}

function section(heading: string, parts: string[]): string | false {
  return parts.some(Boolean) && paragraphs(`# ${heading}`, ...parts);
}

async function diffSection(git: Git, from: string, to: string): Promise<string> {
  // Piped through `head`, since a host refuses to return very long output.
  const diff = async (format: string, bytes: number): Promise<string> => {
    const script = 'git diff-tree -r --find-renames "$1" "$2" "$3" | head -c "$4"';
    const printed = Buffer.from((await git.shell(script, [format, from, to, String(2 * bytes)])).stdout);
    // `head` may end inside a character, so it is asked for more than is kept.
    return printed.toString('utf8', 0, characterStart(printed, bytes)).trimEnd();
  };
  const [files, patch] = await Promise.all([diff('--numstat', LONGEST_FILE_LIST), diff('--patch', LONGEST_DIFF)]);
  const how = `The diff is cut at ${LONGEST_DIFF} bytes. \`git diff ${from} HEAD\` shows all of it.`;
  return paragraphs(
    '# The change',
    files || 'No file has changed.',
    patch && how,
    patch && `<diff>\n${patch}\n</diff>`,
  );
}
