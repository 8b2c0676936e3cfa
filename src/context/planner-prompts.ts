import type { Settings } from '../config/schema.ts';
import type { ErrorInfo } from '../core/errors.ts';
import { paragraphs } from '../core/text.ts';

const PLAN_FORMAT_GUIDE = `You draft a plan for other agents, and do none of its work. First read the repository: its layout, its conventions, how it is tested. Then give the whole plan, and nothing else, as the summary of your report. This is its form:

---
setup: npm ci
verify: npm test
---
# Title

What every worker must know.

- [ ] schema: Define the tables
  The brief: what to do, where, and how to tell that it is done.
  - files: db/schema.sql
- [ ] api: Build the endpoints
  - after: schema
  - files: src/api/**, test/api/**
  - verify: npm test -- api

Each task goes to a worker of its own, in a fresh checkout, at the same time as all that it is not \`after\`. The worker sees only the text outside the tasks, its own brief, and the reports of the tasks that it is after.

- An id is one word, and unique.
- \`after\` names only the tasks whose results it really needs. Every needless one makes the run slower.
- \`files\` names all that it will change. Tasks that share a file take turns, so that needs no \`after\`.
- \`setup\` prepares a fresh checkout: it installs, inside that checkout, all that the gates and git hooks need. Without it myco infers the install from the lockfile; \`setup: none\` runs nothing. The \`verify\` at the top must pass after every task, and a task's own as well. Use only commands that this project has. Leave out a key that it has none for.
- \`verify: none\` exempts a task that leaves a test failing on purpose, for a later one to mend.

Use these only where they are needed. At the top:
- \`copy: [.env]\` brings ignored files into each checkout. \`protect: [test/acceptance/**]\` names what no task may change. \`order: sequential\` makes each task wait for the one above.

Under a task:
- \`run: COMMAND\` runs a command in place of a worker, as for code generation. \`plan: FILE\` runs another plan that exists already.
- \`timeout: 30m\` limits its time, and \`budget: 2\` its cost in US dollars.
- \`role\`, \`model\` (PROVIDER/ID) and \`host\` choose its worker and its machine. Set them only if the user has named one.

Gates may run side by side, and each command has \`$MYCO_SLOT\`, a number that no other running task has, for a port or a database name. myco tries your \`setup\` and gates in a fresh checkout before it accepts the plan.`;

/** The prompt of the agent that drafts a plan. `scratch` is that agent's own worktree, if it has one. */
export function plannerPrompt(project: string, scratch: string | undefined, sandbox: Settings['sandbox']): string {
  const folder = scratch
    ? `Your folder is ${scratch}, a scratch checkout of the last commit, with nothing installed. Try your setup and gates there; nothing that you change is kept. The user's own checkout, with their uncommitted files, is ${project}. Only read that.`
    : `Your folder is ${project}. You can only read it.`;
  const reach = Array.isArray(sandbox.network) ? `reach only [${sandbox.network.join(', ')}]` : 'use the network';
  const network = sandbox.network ? `It can ${reach}` : 'It has no network';
  const limits = `Setup, gates and workers run in a sandbox. It can write only the checkout, /tmp and tool caches. ${network}, but has no sudo, Docker, credentials or git remote, and a gate cannot see the user's own checkout.`;
  return paragraphs(folder, PLAN_FORMAT_GUIDE, sandbox.mode !== 'off' && limits);
}

export function draftFromGoal(goal: string): string {
  return `Draft a plan for this goal:\n\n${goal}`;
}

interface SourceTask {
  id: string;
  title: string;
  line: number;
  done: boolean;
}

export function draftFromPlan(file: string, source: string, tasks: SourceTask[]): string {
  return [
    `${file} is a plan that mostly runs one task at a time. Find what can really run in parallel: read the code that each ` +
      'task touches, and write the plan again in your form, with only the `after` entries that are needed, and with `files` ' +
      'and `verify`. Keep exactly these tasks, with these ids, titles and boxes. Do not repeat their briefs, their other fields or the text ' +
      'around them: myco carries those over.',
    tasks.map(({ id, title, line, done }) => `- [${done ? 'x' : ' '}] ${id}: ${title} (line ${line})`).join('\n'),
    `<plan>\n${source}\n</plan>`,
  ].join('\n\n');
}

export function draftRefused(problem: string): string {
  return `The parser refused your draft: ${problem}\n\nCorrect that, and give the whole plan again.`;
}

export function draftCheckFailed({ message, output, hint }: ErrorInfo): string {
  return paragraphs(
    `myco tried your draft in a fresh checkout. ${message} ${hint}`,
    output && `<output>\n${output.trimEnd()}\n</output>`,
    "Correct that, and give the whole plan again. Never weaken a gate for this: if the project's tests are really red, if your first task is what makes the gate pass, or if only the user can mend it, give the same plan.",
  );
}
