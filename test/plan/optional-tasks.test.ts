import { expect, test } from 'vitest';
import { parsePlan } from '../../src/plan/parse.ts';

const asideOf = (source: string) => parsePlan('plan.md', Buffer.from(source)).tasks.at(-1)?.optionalReason;

test.each([
  'Add props: title (required), subtitle (optional)',
  'Add a phone field (optional)',
  'Add a status enum (pending, cancelled)',
  'Handle the states (blocked, active, closed)',
  'Add two ways to sync (manual, automatic)',
  'Add the route /blog/[optional] and paging (skip, limit)',
  'Show a spinner (waiting on the server) in src/spinner.ts',
  'Build the report (blocked by T001)',
  'Manual review queue for moderators',
  'Manual verification endpoint in src/verify.ts',
])('%j is work', (title) => {
  expect(asideOf(`- [ ] T001 A\n- [ ] T002 ${title}`)).toBeUndefined();
});

test.each([
  ['Cache the list (optional)', 'optional'],
  ['Cache the list (optional, if time allows)', 'optional'],
  ['(Optional) Cache the list', 'optional'],
  ['缓存列表（可选）', 'optional'],
  ['【可选】缓存列表', 'optional'],
  ['[P] [MANUAL] Rotate the keys', 'manual'],
  ['Manual verification of the login page', 'manual'],
  ['Manually test on a phone', 'manual'],
  ['Send the mail (blocked by OPS-12)', 'blocked'],
  ['Send the mail (waiting for an account)', 'blocked'],
])('%j is %s', (title, reason) => {
  expect(asideOf(`- [ ] T001 ${title}`)).toBe(reason);
});

test.each(['## 2. Follow-ups (not part of this change)', '## 2. Follow-up\n\nThese are out of scope here.'])(
  'the tasks under %j are out of scope',
  (heading) => {
    expect(asideOf(`## 1. Work\n- [ ] 1.1 A\n${heading}\n- [ ] 2.1 B`)).toMatch(/^out of scope/);
  },
);
