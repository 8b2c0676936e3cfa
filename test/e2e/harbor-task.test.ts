import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { REPOSITORY } from '../support/build.ts';
import { parseRun, Project } from '../support/project.ts';

const read = (file: string) => readFileSync(join(REPOSITORY, 'examples/harbor', file), 'utf8');

test("the Harbor adapter's flags solve its example task, and the events have the fields that it reads", async () => {
  const adapter = read('myco_agent.py');
  const files = Object.fromEntries(
    ['visits.log', 'replies.json'].map((name) => [name, read(`task/environment/${name}`)]),
  );
  const project = await Project.create({ files, git: false });
  const flags = /flags = f"([^{]+) \{/.exec(adapter)![1]!.split(' ');
  const run = await project.run([...flags, 'script/replies.json', '-p', '--', read('task/instruction.md')]);

  expect(project.read('answer.txt')).toBe('2\n');
  const reply = parseRun(run).events.find((event) => event.type === 'reply');
  const fields = [...adapter.matchAll(/"(\w+Tokens|costUsd)"/g)].map((match) => match[1]);
  expect(new Set(Object.keys(reply!.usage))).toEqual(new Set(fields));
});
