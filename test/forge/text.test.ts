import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import MarkdownIt from 'markdown-it';
import { expect, test } from 'vitest';
import { inertCommitMessage, inertMarkdown, inertTitle } from '../../src/forge/inert-text.ts';
import { failingPartOf } from '../../src/forge/job-log.ts';
import { mergeRequestArguments, mergeRequestIn, whereToOpen } from '../../src/forge/without-api.ts';
import { gitWithoutHost } from '../../src/git/in-process-git.ts';
import { runGit } from '../support/forge/test-forge.ts';
import { scratch, writeFiles } from '../support/scratch.ts';
import { newCheckout } from './checkout.ts';

const PIECES =
  String.raw`@ team # ! 1 GH- o/r / merge | \ < > !-- -- - img [ ] ( ) & #64; * _ ~ $ = . : https:// www. /issues/`
    .split(' ')
    .concat(' ', '`', '```', '\n', '\r', '    ', '\0', '\u202e', '\x1b[0m');
const ACTED_ON = /@\w|[#!]\d|GH-\d|:\/\/|www\.|\/issues\/\d|<!--|^\s*\/merge/m;

test('any text stays in its cell, item or paragraph, with nothing that a forge acts on', () => {
  const markdown = new MarkdownIt({ html: true });
  const page = (text: string) => markdown.render(`| a | b |\n|-|-|\n| ${text} | z |\n\n- ${text}\n- z\n\n${text}\n\nz`);
  const tagsOf = (html: string) => html.replace(/<\/?code>|<br>/g, '').match(/<[^>]*>/g);
  const texts = fc.array(fc.constantFrom(...PIECES), { maxLength: 12 }).map((pieces) => `${pieces.join('')}x`);
  fc.assert(
    fc.property(texts, (text) => {
      const html = page(inertMarkdown(text));
      expect(tagsOf(html)).toEqual(tagsOf(page('x')));
      expect(markdown.utils.unescapeAll(html.replaceAll('<br>', '\n').replaceAll('&amp;', '& '))).not.toMatch(ACTED_ON);
      expect(inertTitle(text)).not.toMatch(ACTED_ON);
    }),
    { numRuns: 1500 },
  );
});

test('a reader sees the same words', () => {
  const html = new MarkdownIt({ html: true }).renderInline(inertMarkdown('Use `a_b|<T>` for #1,\nnot *c*'));
  expect(html.replaceAll('\u2060', '')).toBe('Use <code>a_b|&lt;T&gt;</code> for #1,<br>not *c*');
});

test.for([
  ['Fixes #1, closes: o/r#2 and RESOLVED GH-3', 'Refs #1, refs: o/r#2 and Refs GH-3'],
  [
    'Closing issue #4\nimplements https://h.example/o/r/-/issues/5',
    'Refs issue #4\nrefs https://h.example/o/r/-/issues/5',
  ],
  ['Thank @ann', 'Thank @\u2060ann'],
  ['Fix the prefix #1\n\nSigned-off-by: A <a@b.example>', 'Fix the prefix #1\n\nSigned-off-by: A <a@b.example>'],
])('the commit message %j', ([message, inert]) => expect(inertCommitMessage(message!)).toBe(inert));

test('a log is cut down to the step that failed, or else to its ends', () => {
  const lines = [
    '##[group]Run lint',
    '##[error]Only a note',
    '##[group]Run npm test',
    '##[endgroup]',
    '\x1b[31mexpected 2\x1b[0m',
    '##[error]Process completed with exit code 1.',
    '##[group]Run upload',
    '##[error]No files',
  ];
  const log = `\uFEFF${lines.map((line) => `2026-01-02T03:04:05.1234567Z ${line}`).join('\r\n')}`;
  expect(failingPartOf(log)).toBe('Run npm test\n\nexpected 2\n##[error]Process completed with exit code 1.');
  expect(failingPartOf(`first\n${'noise\n'.repeat(9000)}last`)).toMatch(/^first[^]{11000,12100}last$/);
});

test("GitLab's options reach a hook whole, and its answer names the merge request", async () => {
  const [folder, bare] = [await newCheckout(), scratch()];
  const url = 'https://gitlab.example/group/sub/r/-/merge_requests/7';
  await runGit(bare, ['init', '--bare']);
  await runGit(bare, ['config', 'receive.advertisePushOptions', 'true']);
  const hook = `#!/bin/sh\nenv | grep -a '^GIT_PUSH_OPTION_[0-9]' | sort | cut -d= -f2- >options\necho 'View it:\n  ${url}'\n`;
  writeFiles(bare, { 'hooks/pre-receive': hook });
  const head = { remote: 'origin', repository: 'me/r' };
  const base = { remote: 'upstream', repository: 'group/sub/r', branch: 'main' };
  const target = { kind: 'gitlab' as const, site: 'https://gitlab.example', head, base };
  const options = mergeRequestArguments(target, {
    title: 'A\ntitle',
    body: `a\r\nb\\n/merge${'語'.repeat(30_000)}`,
    isDraft: true,
  });
  const { output } = await gitWithoutHost(folder, { PATH: process.env.PATH }).attempt([
    'push',
    ...options,
    bare,
    'main',
  ]);

  expect(
    readFileSync(join(bare, 'options'), 'utf8')
      .replace(/語{20000,}/, '…')
      .trim()
      .split('\n'),
  ).toEqual([
    'merge_request.create',
    'merge_request.target_project=group/sub/r',
    'merge_request.target=main',
    'merge_request.title=Draft: A title',
    'merge_request.description=a\\nb\\\u2060n/merge…',
    'merge_request.draft',
  ]);
  expect(mergeRequestIn(output)).toEqual({ number: 7, url });
  const offer = 'remote:   https://gitlab.example/me/r/-/merge_requests/new?x=1  \n';
  expect(mergeRequestIn(offer)).toBeUndefined();
  expect(whereToOpen(target, offer)).toBe('https://gitlab.example/me/r/-/merge_requests/new?x=1');
  expect(whereToOpen(target, '')).toBe('https://gitlab.example/me/r');
});
