import { expect, test } from 'vitest';
import { plan, Project, PROTOCOLS } from '../support/project.ts';
import { bash, calls, report } from '../support/replies.ts';

/** Names that take more bytes than characters, in UTF-8 and in JSON. */
const manyFiles = (folder: string, count: number, text: string) =>
  Object.fromEntries(
    Array.from({ length: count }, (_, n) => [`${folder}/パッケージ ${n % 12}/source/a long "name" ${n}.ts`, text]),
  );

test.each(PROTOCOLS)('in a large project, every first request over %s is under 10 kB', async (protocol) => {
  const work = [calls(bash('for n in $(seq 40); do echo x > a-file-with-quite-a-long-name-$n.ts; done'))];
  const project = await Project.create({
    protocol,
    sandbox: '',
    files: { ...manyFiles('packages', 60, 'a'), ...manyFiles('services', 60, 'b') },
    plan: plan('test -e README.md', '- [ ] a: Add.', '- [ ] b: Look.', '  - after: a'),
    script: {
      '/': [{ text: 'Hello.' }],
      '/a': [...work, calls(report('Added.'))],
      '/b': [calls(report('No.', 'failed'))],
    },
  });
  project.git('switch', '--quiet', '-c', `feature/${'a-long-name-'.repeat(12)}`);
  for (const n of [1, 2, 3]) project.commit({ n: `${n}` }, '長い件名'.repeat(30));
  await project.orchestrate();
  project.write(manyFiles('packages', 30, 'changed'));
  await project.prompt();

  const firsts = ['/', '/a', '/b'].map((agent) => project.requests(agent)[0]!);
  for (const { body } of firsts) expect(JSON.stringify(body)).toContain('services/(60)');
  for (const { agent, bytes } of firsts) expect(bytes, agent).toBeLessThan(10_000);
});
