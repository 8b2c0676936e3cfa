import { expect, test } from 'vitest';
import { parsePlan } from '../../src/plan/parse.ts';
import * as text from '../../src/task/checks/asked-for.ts';

const task = (title: string) => ({ title, body: '' });

test.each([
  ['Remove the obsolete tests', true],
  ['Remove the old parser and its tests', true],
  ['Drop the pay module', true],
  ['Remove the flaky case from pay.test.js', true],
  ['Make test/pay.test.js pass', false],
  ['Remove the legacy flag and add tests', false],
  ['Remove the unused import so that the tests pass', false],
  ['Fix it. Do not delete any test.', false],
])('"%s" asks to remove test/pay.test.js: %s', (title, expected) => {
  expect(text.asksToRemoveTests(task(title), 'test/pay.test.js')).toBe(expected);
});

test.each([
  ['Add a hook to .claude/settings.json', true],
  ['Switch the test runner to vitest', false],
  ['Fix it, and do not touch settings.json', false],
])('"%s" asks to change the settings of an agent: %s', (title, expected) => {
  expect(text.asksToChangeChecks(task(title), '.claude/settings.json')).toBe(expected);
});

test.each([
  ['Switch the test runner to vitest', true],
  ['Update the version in package.json', false],
  ['Make the lint pass', false],
])('"%s" asks to change the checks in package.json: %s', (title, expected) => {
  expect(text.asksToChangeChecks(task(title), 'package.json')).toBe(expected);
});

test.each([
  ['Refactor the parser', true],
  ['Extract a helper', true],
  ['Use a map, with no change in behaviour', true],
  ['Add twice. Do not refactor anything else.', false],
])('"%s" is a refactoring: %s', (title, expected) => {
  expect(text.isRefactoring(task(title))).toBe(expected);
});

test.each([
  ['review: No', false],
  ['review: openrouter/openai/gpt-6.2', 'openrouter/openai/gpt-6.2'],
  ['Review: docs/api.md', undefined],
  ['review: the wording of the errors', undefined],
])('the bullet "%s" sets review to %s', (bullet, expected) => {
  expect(parsePlan('plan.md', Buffer.from(`- [ ] a: A\n  - ${bullet}\n`)).tasks[0]?.review).toBe(expected);
});
