import { describe, expect, test } from 'vitest';
import { withTasksMarked } from '../../src/plan/write-checkboxes.ts';
import { parsePlan } from '../../src/plan/parse.ts';

const parse = (source: string) => parsePlan('plan.md', Buffer.from(source));

const INVOICES = `---
setup: make deps   # a comment
copy: [.env]
verify: true
protect: test/golden/**, *.{lock,sum}
---
# Invoices

Amounts are in cents.

- [x] schema: Define the tables
- [ ] api: Build the endpoints
  One for each table.
  - [ ] a step, not a task
  - after: schema
  - files: src/api/**, \`src/x.ts\`
  - verify: \`make api\`
  - timeout: 1h30m
- [ ] client: Regenerate the client
  - after: api, schema
  - run: make client

Ask no questions.
`;

test('reads settings, context, tasks and fields', () => {
  expect(parse(INVOICES)).toMatchObject({
    file: 'plan.md',
    dialect: 'myco',
    settings: { setup: 'make deps', copy: ['.env'], verify: 'true', protect: ['test/golden/**', '*.{lock,sum}'] },
    context: '# Invoices\n\nAmounts are in cents.\n\nAsk no questions.',
    tasks: [
      { id: 'schema', title: 'Define the tables', line: 11, done: true, body: '', after: [], files: [] },
      {
        id: 'api',
        title: 'Build the endpoints',
        line: 12,
        done: false,
        body: 'One for each table.\n- [ ] a step, not a task',
        after: ['schema'],
        files: ['src/api/**', 'src/x.ts'],
        verify: 'make api',
        timeoutSeconds: 5400,
      },
      {
        id: 'client',
        title: 'Regenerate the client',
        line: 19,
        done: false,
        body: '',
        after: ['api', 'schema'],
        files: [],
        run: 'make client',
      },
    ],
    warnings: [],
  });
});

const utf16le = (text: string) => Buffer.from(`\ufeff${text}`, 'utf16le');

describe.each<[string, (text: string) => Buffer]>([
  ['CRLF and a BOM', (text) => Buffer.from(`\ufeff${text.replaceAll('\n', '\r\n')}`)],
  ['CR alone', (text) => Buffer.from(text.replaceAll('\n', '\r'))],
  ['UTF-16LE', utf16le],
  ['UTF-16BE', (text) => utf16le(text).swap16()],
  ['bytes that are not UTF-8', (text) => Buffer.from(text.replace('cents', 'c\xe9nts'), 'latin1')],
  ['tabs', (text) => Buffer.from(text.replaceAll('\n  ', '\n\t'))],
  [
    'other bullets and letter case',
    (text) => Buffer.from(text.replaceAll('\n- [', '\n* [').replaceAll('after:', 'After :')),
  ],
])('saved with %s', (_, save) => {
  test('it has the same tasks', () => {
    expect(parsePlan('plan.md', save(INVOICES)).tasks).toEqual(parse(INVOICES).tasks);
  });
  test('a tick changes one character', () => {
    const bytes = save(INVOICES);
    expect(withTasksMarked(bytes, parsePlan('plan.md', bytes), new Set(['api']), true)).toEqual(
      save(INVOICES.replace('[ ] api', '[x] api')),
    );
  });
});

test('a task with no id is named after its title', () => {
  const { tasks } = parse(
    '- [ ] Fix the bug\n- [ ] Fix the bug!\n- [ ] fix-the-bug-2: Taken\n- [ ] 更新文档\n- [ ] $(?)\n- [ ] See https://x.test',
  );
  expect(tasks.map(({ id }) => id)).toEqual([
    'fix-the-bug',
    'fix-the-bug-3',
    'fix-the-bug-2',
    '更新文档',
    'task',
    'see-https-x-test',
  ]);
});

test('checkboxes in fences and comments are not tasks', () => {
  expect(
    parse('```\n- [ ] no: A\n```\n<!--\n- [ ] nor: B\n-->\n\n- Group\n  - [ ] yes: C').tasks.map(({ id }) => id),
  ).toEqual(['yes']);
});

test('sequential order chains the tasks, and a flag overrides it', () => {
  const source = Buffer.from('---\norder: sequential\n---\n- [ ] a: A\n- [x] b: B\n- [ ] c: C');
  expect(parsePlan('p', source).tasks.map(({ after }) => after)).toEqual([[], ['a'], ['b']]);
  expect(parsePlan('p', source, 'declared').tasks.flatMap(({ after }) => after)).toEqual([]);
});

test('what would be passed over in silence is a warning', () => {
  const { warnings, tasks } = parse(
    '---\nverfy: make\n---\n- [x] a: A\n  - [ ] open\n- [~] b: B\n  after: a\n  - verfiy: x\n  - Depends on: a\n  - Note: x',
  );
  expect(warnings.map(({ line }) => line)).toEqual([2, 5, 6, 7, 8, 9]);
  expect(tasks[1]?.done).toBe(false);
});

test.each([
  ['# Nothing\n', 'plan.md:1: the plan has no tasks'],
  [
    '- [ ] z: Z\n  - after: a\n- [ ] a: A\n  - after: b\n- [ ] b: B\n  - after: a',
    'plan.md:3: these tasks form a cycle: a after b after a',
  ],
  ['- [ ] a: A\n  - after: a', 'plan.md:1: these tasks form a cycle: a after a'],
  ['- [ ] a: A\n  - after: nope', 'plan.md:2: "a" is after "nope"'],
  ['- [ ] a: A\n- [ ] A: B', 'plan.md:2: the id "A" is already used on line 1'],
  ['- [ ] a..b: A', 'plan.md:1: "a..b" cannot be an id'],
  ['- [ ] a: A\n  - timeout: 30', 'plan.md:2: "30" is not a timeout'],
  ['- [ ] a: A\n  - verify:', 'plan.md:2: "verify" of task "a" has no value'],
  ['- [ ] a: A\n  - budget: €2', 'plan.md:2: "€2" is not a budget'],
  ['- [ ] a: A\n  - budget: 0', 'plan.md:2: "0" is not a budget'],
  ['- [ ] a: A\n- [ ]', 'plan.md:2: this task has no title'],
  ['---\nsetup: a\norder: random\n---\n- [ ] A', 'plan.md:3: order: '],
  ['---\nsetup: a\nverify: a: b\n---\n- [ ] A', 'plan.md:3: the front matter is not valid YAML'],
  ['---\nprotect: **/x\n---\n- [ ] A', 'plan.md:2: the front matter is not valid YAML'],
  ['---\nverify: a\n- [ ] A', 'plan.md:1: the front matter is never closed'],
])('%j is refused', (source, message) => {
  expect(() => parse(source)).toThrow(message);
});

test.each(['2.5', '$2.50', '2.50 USD', '`$2.5`'])('%s is a budget', (amount) => {
  expect(parse(`- [ ] a: A\n  - budget: ${amount}`).tasks[0]?.budgetUsd).toBe(2.5);
});
