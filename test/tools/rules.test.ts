import { expect, test } from 'vitest';
import type { ToolRule } from '../../src/config/tool-rule.ts';
import { coversCall } from '../../src/context/tool-names.ts';
import { rulingOn, type ApprovalPolicy } from '../../src/tools/approval-policy.ts';
import { toolsNamed } from '../../src/tools/toolbox.ts';

const EDIT = 'str_replace_based_edit_tool';
const NOTHING = { ask: [], allowed_commands: [], rules: [], project: '/p (1)', home: '/home/me' };
const call = (tool: string, input: object) => toolsNamed([tool])[0]!.prepare(input);
const sh = (command: string, more = {}) => call('bash', { command, ...more });
const view = (path: string) => call(EDIT, { command: 'view', path });
const create = (path: string) => call(EDIT, { command: 'create', path, file_text: '' });
const rule = (effect: ToolRule['effect'], tool: string, more = {}): ToolRule => ({
  effect,
  tool,
  origin: 'R',
  ...more,
});
const ruling = (made: ReturnType<typeof call>, policy: Partial<ApprovalPolicy>, writeRoot?: string) =>
  rulingOn(made, { ...NOTHING, ...policy }, { folder: writeRoot ?? NOTHING.project, writeRoot });

test.each([
  ['git push:*', 'git push', 'deny'],
  ['git push *', 'true && env A=1 /usr/bin/git -C a -c b=c push origin', 'deny'],
  ['git push *', `bash -lc 'echo $(timeout 5 git push)'`, 'deny'],
  ['git push *', 'git $VERB', 'ask'],
  ['git push *', '$GIT push', 'ask'],
  ['git push *', 'git -c alias.p=push p', 'ask'],
  ['git push *', 'git stash push', undefined],
  ['git push *', 'git commit -m push && echo git push "$A"', undefined],
  ['git push --force *', 'git push origin main --force', 'deny'],
  ['rm -rf *', 'rm -f -r build', 'deny'],
  ['rm -rf *', 'rm -f a', undefined],
  ['npm publish', 'npm publish', 'deny'],
  ['npm run build', 'npm run build:docs', undefined],
  ['cat * | sh', 'cat a | sh', 'deny'],
])('a rule that denies `%s` meets `%s` with %s', (command, line, effect) => {
  expect(ruling(sh(line), { rules: [rule('deny', 'Bash', { command })] })?.effect).toBe(effect);
});

test('deny beats ask, ask beats allow, and an allowance covers only its own command', () => {
  const [deny, ask, allow] = (['deny', 'ask', 'allow'] as const).map((each) =>
    rule(each, 'Bash', { command: 'npm *' }),
  );
  const effects = [[allow, ask, deny], [allow, ask], [allow]].map(
    (rules) => ruling(sh('npm test'), { ask: ['Bash'], rules: rules as ToolRule[] })?.effect,
  );
  expect(effects).toEqual(['deny', 'ask', undefined]);
  expect(ruling(sh('npm test; ls'), { ask: ['Bash'], rules: [allow!] })?.effect).toBe('ask');
});

test('a rule about a path or a domain holds however that is reached', () => {
  const rules = [
    rule('deny', 'Read', { path: '**/.env' }),
    rule('deny', 'Read', { path: '~/notes' }),
    rule('deny', 'Read', { path: './build' }),
    rule('deny', 'Edit', { path: 'db/**' }),
    rule('deny', 'NotebookEdit'),
    rule('deny', 'WebFetch', { domain: 'a.example' }),
  ];
  const denied = [
    view('src/../.env'),
    view('/home/me/notes/a'),
    create('db/a.sql'),
    call('apply_patch', { patch: '*** Begin Patch\n*** Delete File: db/a.sql\n*** End Patch' }),
    call('search', { query: 'a', path: '.env' }),
    call('browse', { url: 'https://WWW.a.example./x' }),
    sh('cd src && cat .env'),
    sh('cat ~/notes/a'),
    sh('echo > db/a.sql'),
    ...['grep -r a build', 'grep -ea .env', 'tar c build', 'any-program .env', 'node a.js .env'].map((line) =>
      sh(line),
    ),
    create('a.ipynb'),
    call('apply_patch', { patch: '*** Begin Patch\n*** Delete File: a.ipynb\n*** End Patch' }),
  ];
  const free = [
    view('db/a.sql'),
    view('.env.example'),
    create('a.py'),
    call('browse', { url: 'https://ba.example' }),
    ...['echo .env', 'npm run build', 'grep -n .env .gitignore', 'node build/a.js'].map((line) => sh(line)),
  ];
  expect(denied.filter((made) => ruling(made, { rules })?.effect !== 'deny').map(({ action }) => action)).toEqual([]);
  expect(free.filter((made) => ruling(made, { rules })).map(({ action }) => action)).toEqual([]);
  expect(ruling(create('db/a.sql'), { rules }, '/tree')?.effect).toBe('deny');
});

test.each([
  ['Bash', [true, false, false]],
  ['Edit|Write', [false, true, false]],
  [EDIT, [false, true, false]],
  ['Read', [false, false, true]],
  ['TodoWrite', [false, false, false]],
  ['Bsah', [true, true, false]],
])('asking for %s asks for a command, an edit and a view: %j', (name, asked) => {
  const calls = [sh('ls'), create('a'), view('a')];
  expect(calls.map((made) => ruling(made, { ask: [name] }) !== undefined)).toEqual(asked);
  if (name !== EDIT) expect(calls.map((made) => coversCall([name], made))).toEqual(asked);
});

test.each([
  'git reset --hard && git clean -fdx',
  'git -C . reset --har HEAD~',
  'git checkout -- a',
  'git checkout -f main',
  'git restore a',
  'git restore -SW a',
  'git stash drop',
  'git switch --discard-changes main',
  'git rm -rf src',
  'rm -rf .git',
  'rm -rf * .[a-z]*',
  'find . -type f -delete',
  'git -c alias.p=push p',
  'git lfs push origin main',
  'sh -c "git push"',
])('only a chat asks before `%s`', (line) => {
  expect(ruling(sh(line), { isChat: true })).toEqual({ effect: 'ask', reason: expect.any(String) });
  expect(ruling(sh(line), { isChat: true, rules: [rule('allow', 'Bash', { command: 'git:*' })] })).toBeDefined();
  expect(ruling(sh(line), {})).toBeUndefined();
  expect(ruling(sh(line), { isChat: true }, '/tree')?.reason).toBe(line.includes('push') ? 'it pushes' : undefined);
});

test.each([
  'git commit -am a',
  'git -c color.ui=never log',
  'git reset HEAD~',
  'git clean -nd',
  'git restore --staged a',
  'git checkout -b a',
])('a chat does not ask before `%s`', (line) => expect(ruling(sh(line), { isChat: true })).toBeUndefined());

test.each([
  ['npm install left-pad', 'npm install'],
  ['npm run deploy -- --now', 'npm run deploy'],
  ['git commit -S -m "a b"', 'git commit'],
  ['touch ~/a', 'touch'],
  ['python3 manage.py migrate', 'python3 manage.py'],
  ['python3.12 -c 1', undefined],
  ['bash -c ls', undefined],
  ['git -c core.pager=x log', undefined],
  ['npm install; cat a', undefined],
  ['npm install $(cat a)', undefined],
  ['A=1 npm install', undefined],
  ['npm install > a', undefined],
  ['env npm install', undefined],
  ['for PATH in bin; do npm install; done', undefined],
  ['((PATH=5)); npm install', undefined],
  ['npm install "${NODE_OPTIONS:=a}"', undefined],
  ['npm install "$A" \'b\' 2>&1', 'npm install'],
  ['git config user.name A', undefined],
  ['git fetch --upload-pack=a .', undefined],
  ['git push', undefined],
])('leaving the sandbox for `%s` asks, and can be allowed for good as %s', (line, always) => {
  const { effect, always: offered } = ruling(sh(line, { unconfined: true }), { isChat: true, mayLeaveSandbox: true })!;
  expect([effect, offered]).toEqual(['ask', always]);
});

test.each(['rm -rf *', 'find . -name "*.pyc" -delete', 'git checkout .', 'rm ~/p/a'])(
  '`%s` asks only if work is at risk',
  (line) => expect(ruling(sh(line), { isChat: true })?.atRisk).toHaveLength(1),
);
