import { expect, test } from 'vitest';
import { needs } from '../support/processes.ts';
import { Project } from '../support/project.ts';
import { call, calls, says } from '../support/replies.ts';
import { writeFiles } from '../support/scratch.ts';
import { inTerminal } from '../support/terminal.ts';

const skill = (name: string, body: string, more = '') =>
  `---\nname: ${name}\ndescription: Use for: ${name} work\n${more}---\n${body}`;
const files = {
  '.claude/skills/pdf/SKILL.md': skill('pdf', 'Body of pdf.', 'allowed-tools: [Bash]\n').replaceAll('\n', '\r\n'),
  '.claude/skills/pdf/forms.md': Buffer.from('\ufeffAbout forms.', 'utf16le'),
  '.agents/skills/ship-it/SKILL.md': skill(
    'ship-it',
    'Ship $0 with all of [$ARGUMENTS].',
    'disable-model-invocation: true\n',
  ),
  '.myco/skills/broken/SKILL.md': '---\nname: broken',
};

test('only names and descriptions are in the prompt, the rest comes on demand, and a broken skill is a warning', async () => {
  const reads = [
    { name: 'pdf' },
    { name: 'pdf', file: 'forms.md' },
    { name: 'pdf', file: '../../../README.md' },
    { name: 'ship-it' },
  ];
  const project = await Project.create({
    files,
    script: { '/': [calls(...reads.map((input) => call('skill', input))), says('Done.')] },
  });
  writeFiles(project.out, {
    '.claude/skills/pdf/SKILL.md': skill('pdf', 'Shadowed.'),
    'home/skills/own/SKILL.md': skill('own', 'Body of own.'),
  });
  expect(await project.run(['-p', 'Go.'])).toMatchObject({
    code: 0,
    stderr: expect.stringMatching(/broken\/SKILL\.md is not used as a skill: .*never closed/),
  });
  const [first, second] = project.requests('/');
  expect(JSON.stringify(first!.body).match(/Use for: [\w-]+|Body of/g)).toEqual(['Use for: pdf', 'Use for: own']);
  expect(second!.results.map(({ text }) => text)).toEqual([
    expect.stringContaining('Body of pdf.'),
    'About forms.',
    expect.stringContaining('has no file'),
    expect.stringContaining('no skill "ship-it"'),
  ]);
});

test('a skill is a command with arguments, with -p and in the chat', async (context) => {
  needs('tmux', context);
  const project = await Project.create({ files, server: { respond: () => says('Shipped.') } });
  await project.prompt('/ship-it "the $& app" today');
  const { type, press, shows } = inTerminal(project, []);
  await shows('/help for commands');
  type('/ship');
  await shows('Use for: ship-it');
  press('Tab');
  type('it now');
  press('Enter');
  await shows(/\+ the skill ship-it[^]*Shipped\./);
  expect(project.requests('/').map(({ text }) => /Ship .*/.exec(text)?.[0])).toEqual([
    'Ship the $& app with all of ["the $& app" today].',
    'Ship it with all of [it now].',
  ]);
});
