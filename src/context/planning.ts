/* All that myco says to the agent that drafts a plan. */

export const PLANNING_MANUAL = `You draft a plan for other agents, and change nothing. First read the repository: its layout, its conventions, how it is tested. Then give the whole plan, and nothing else, as the summary of your report. This is its form:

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
- \`setup\` prepares a fresh checkout. The \`verify\` at the top must pass after every task, and a task's own as well. Use only commands that this project has. Leave out a key that it has none for.
- \`verify: none\` exempts a task that leaves a test failing on purpose, for a later one to mend.`;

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
