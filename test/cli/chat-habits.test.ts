import { execFileSync } from 'node:child_process';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { clipboardImage, copyWithProgram } from '../../cli/chat/clipboard.ts';
import { ChatInputSources } from '../../src/commands/chat-input-sources.ts';
import { textOf } from '../../src/core/messages.ts';
import { gitWithoutHost } from '../../src/git/in-process-git.ts';
import { reviewRequestFor } from '../../src/session/control/review-request.ts';
import { PIXEL } from '../support/replies.ts';
import { scratch, writeFiles } from '../support/scratch.ts';

function folderWith(files: Record<string, string>) {
  const cwd = scratch(files);
  const sources = (env = {}) =>
    new ChatInputSources({ cwd, env: { HOME: cwd, MYCO_HOME: join(cwd, 'home'), ANTHROPIC_API_KEY: 'key', ...env } });
  return { cwd, sources };
}

test('the path of an image is found however a terminal writes it, and nothing else is', async () => {
  const { cwd, sources } = folderWith({ 'text.png': 'no image' });
  const shot = 'Screenshot at 9.41.00\u202fAM.png';
  for (const name of ['a.png', shot, "Bo's (1).JPG"]) writeFileSync(join(cwd, name), PIXEL);
  const input = sources();
  const images = async (message: string) =>
    (await input.attach([...input.mentionsIn(message), ...input.imagesIn(message)])).filter(
      ({ type }) => type === 'image',
    ).length;
  const cases: [string, number][] = [
    [`${cwd}/a.png`, 1],
    ['a.png', 1],
    [`See ${cwd}/${shot.replaceAll(' ', '\\ ')} please`, 1],
    [`See @${cwd}/${shot.replaceAll(' ', '\\ ')} please`, 1],
    [`'${cwd}/${shot}' and ~/a.png.`, 2],
    [`in /usr/lib, ${cwd}/${shot}`, 1],
    [`'${cwd}/Bo'\\''s (1).JPG' `, 1],
    [`file://${encodeURI(`${cwd}/${shot}`)}`, 1],
    [`@"${cwd}/a.png"`, 1],
    ['Rename a.png to b.png', 0],
    [`\`${cwd}/a.png\` ${cwd}/text.png ${cwd}/gone.png ${cwd}/a.png.bak /\0.png`, 0],
    [' /x.png'.repeat(20_000), 0],
  ];
  for (const [message, count] of cases) expect(await images(message), message.slice(0, 200)).toBe(count);
});

test('lines after a path are quoted, and are all that is sent of a large file', async () => {
  const input = folderWith({
    'a.ts': 'one\r\ntwo\r\nthree\r\n',
    Makefile: 'all:\n',
    'odd:2': 'x',
    big: 'line\n'.repeat(60_000),
  }).sources();
  const sent = async (message: string) => textOf(await input.attach(input.mentionsIn(message)));
  expect(await sent('Why @a.ts:2?')).toMatch(/one\r\ntwo\r\nthree\n\n.*line 2:]\n2\ttwo\n<\/att/);
  for (const lines of [':2-3', '#L2-L3', '#L2-3'])
    expect(await sent(`@a.ts${lines}`)).toContain('2 to 3:]\n2\ttwo\n3\tthree');
  expect(await sent('@Makefile#L1')).toContain('1\tall:');
  expect(await sent('@a.ts:9')).toContain('ends at line 3');
  expect(await sent('@odd:2')).not.toContain('points');
  expect(await sent('@big:50000')).toMatch(/^.*\n.*too large.*\n.*\n50000\tline\n.*$/);
});

test('a word names the newest such model, and a mistyped name is doubted', () => {
  const { models } = folderWith({ 'home/config.toml': 'model = "anthropic/claude-opus-4-8"' }).sources({
    OPENAI_API_KEY: 'key',
  });
  expect(models.meantBy('opus')).toBe('anthropic/claude-opus-5-6');
  expect(models.meantBy('Opus', 'openai/gpt-6-luna')).toBe('anthropic/claude-opus-5-6');
  expect(['luna', 'x/opus', 'op'].map((word) => models.meantBy(word))).toEqual(['openai/gpt-6-luna', 'x/opus', 'op']);
  expect(models.doubtAbout('anthropic/claude-opsu-5')).toContain('Did you mean anthropic/claude-opus-5?');
  for (const name of ['anthropic/claude-haiku-4-5-20251001', 'ollama/mine'])
    expect(models.doubtAbout(name)).toBeUndefined();
});

test("a remembered choice beats the user's config until that is edited, and never the project's", async () => {
  const { cwd, sources } = folderWith({ 'home/config.toml': 'model = "anthropic/claude-opus-5"' });
  const choice = { model: 'anthropic/claude-haiku-5-5', effort: 'low' } as const;
  const remembered = (env = {}) => sources(env).models.remembered();
  sources().models.remember({ model: choice.model });
  sources().models.remember({ effort: choice.effort });
  expect(await remembered()).toEqual(choice);
  expect(await remembered({ MYCO_MODEL: 'ollama/x' })).toEqual({ effort: 'low' });
  expect(await remembered({ ANTHROPIC_API_KEY: '' })).toEqual({ effort: 'low' });
  writeFiles(cwd, { '.myco/config.toml': 'effort = "max"' });
  expect(await remembered()).toEqual({ model: choice.model });
  writeFiles(cwd, { '.myco/config.toml': '', 'home/config.toml': 'model = "anthropic/claude-sonnet-5"' });
  expect(await remembered()).toEqual({ effort: 'low' });
  sources().models.remember({ effort: undefined });
  expect(await remembered()).toEqual({});
});

test('the clipboard is reached by the first program that works', async () => {
  const programs = {
    pbcopy: 'exit 1',
    'wl-copy': '/bin/cat > "$HOME/copied"',
    osascript: `echo '«data PNGf${PIXEL.toString('hex').toUpperCase()}»'`,
  };
  const { cwd } = folderWith(
    Object.fromEntries(Object.entries(programs).map(([name, body]) => [name, `#!/bin/sh\n${body}`])),
  );
  const env = { PATH: cwd, HOME: cwd };
  expect(await copyWithProgram('a\tb', env)).toBe(true);
  expect(readFileSync(join(cwd, 'copied'), 'utf8')).toBe('a\tb');
  expect(await copyWithProgram('a', { ...env, SSH_CONNECTION: 'yes' })).toBe(false);
  expect(await clipboardImage(env)).toEqual(PIXEL);
  writeFiles(cwd, { osascript: '#!/bin/sh\necho text' });
  expect(await clipboardImage(env)).toBeUndefined();
});

test('a review is of what a branch adds, from whichever side it is named', async () => {
  const { cwd } = folderWith({ a: '' });
  const env = { PATH: process.env.PATH, HOME: cwd };
  const commit = 'git add . && git -c user.name=A -c user.email=a@example.com commit -qm x';
  execFileSync('sh', ['-c', `git init -qb main && ${commit} && git switch -qc topic && touch b && ${commit}`], {
    cwd,
    env,
  });
  const subject = async (target?: string) => (await reviewRequestFor(target, gitWithoutHost(cwd, env))).subject;
  expect(await Promise.all(['main', 'topic', 'HEAD~1', 'main..topic'].map(subject))).toEqual([
    'main...HEAD',
    'main...topic',
    'HEAD~1...HEAD',
    'main..topic',
  ]);
  await expect(subject()).rejects.toThrow('nothing to review');
  await expect(subject('12')).rejects.toThrow('no branch');
  await expect(subject('--output=a..b')).rejects.toThrow('not a branch');
});
