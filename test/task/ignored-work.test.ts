import { expect, test } from 'vitest';
import { likelyWork, lostToRules, mayBeIgnored, nearIgnored } from '../../src/task/checks/ignored-work.ts';
import { pathsWrittenByHand } from '../../src/task/checks/written-by-hand.ts';

const ROOT = '/home/ann/app';
const GUIDE = 'docs/build/guide.md';
const command = (line: string, isInFolder = true) => ({ action: line, command: { line, isInFolder } });
const workOf = (line: string) => likelyWork(pathsWrittenByHand([command(line)], ROOT), []);

test.each([
  `mkdir -p docs/build && echo hi > ${GUIDE}`,
  `cat > "${ROOT}/${GUIDE}" <<'END'\nhi\nEND`,
  `printf hi | tee -a ./${GUIDE}`,
  'cd docs && cd build && touch guide.md',
  '(cd src && ls); cd docs/build; echo hi >> guide.md',
  'cp /tmp/guide.md docs/build/',
  `mv notes.md ${GUIDE}`,
  `bash -c 'echo hi > ${GUIDE}'`,
  `node -e "require('fs').writeFileSync('${GUIDE}', 'hi')"`,
  `python3 -c 'open("${GUIDE}", "w").write("hi")'`,
  `python3 - <<END\nPath('${GUIDE}').write_text('hi')\nEND`,
])('`%s` writes the guide by hand', (line) => {
  expect(workOf(line)).toContain(GUIDE);
});

test.each([
  'npm run build',
  'cat src/*.js > dist/all.js',
  'node generate.js > build/data.json',
  'cp src/index.html dist/',
  'npm test > test.log 2>&1',
  'echo KEY=1 > .env',
  'echo x > scratch.js; echo x > tmp/a.js; touch config.local.json app.db',
  'echo x > node_modules/a/index.js',
  'echo x > /etc/a; echo x > ../a; echo x > "$OUT/a" 2>/dev/null',
  `python3 -c 'open("${GUIDE}").read()'`,
])('`%s` writes no work by hand', (line) => {
  expect(workOf(line)).toEqual([]);
});

test('what is typed into a build folder is work', () => {
  expect(workOf('echo hi > build/release.sh')).toEqual(['build/release.sh']);
  expect(pathsWrittenByHand([{ action: 'create', path: `${ROOT}/dist/a.js` }], ROOT)).toEqual(['dist/a.js']);
});

test('a shell that is kept stays in its folder, and a fresh one does not', () => {
  const paths = (isFresh: boolean) =>
    pathsWrittenByHand([command('cd docs/build', isFresh), command('touch guide.md', isFresh)], ROOT);
  expect(paths(false)).toContain(GUIDE);
  expect(paths(true)).toEqual(['guide.md']);
});

test("the task's files are work, unless they are rightly ignored or outside the project", () => {
  expect(likelyWork([], [`./${GUIDE}`, '.env', '../a.js', '.'])).toEqual([GUIDE]);
});

test.each([
  ['build/', true],
  ['\ufeff/docs/build/**\r\n', true],
  ['*.md', true],
  ['**/g?id[a-e].md', true],
  ['/*', true],
  ['node_modules\n*.log\n# build\n!docs\ndist/**', false],
  ['', false],
])('with the rules %j, git is asked about the guide: %s', (rules, isAsked) => {
  expect(mayBeIgnored([GUIDE], [rules])).toEqual(isAsked ? [GUIDE] : []);
});

test('a folder that a task names is not asked about for the build output in it', () => {
  expect(mayBeIgnored(['src', 'src/**', 'src/*.c'], ['*.o'])).toEqual([]);
});

test.each([
  [GUIDE, ['docs/build/'], true],
  [GUIDE, ['node_modules/', GUIDE], true],
  ['docs/*.md', ['docs/guide.md'], true],
  [GUIDE, ['node_modules/', 'docs/api/'], false],
  ['src/*.js', ['docs/build/'], false],
  [GUIDE, [], false],
])('%s is near what git ignores, which is %j: %s', (path, ignored, isNear) => {
  expect(nearIgnored([path], ignored)).toEqual(isNear ? [path] : []);
});

test("a finding quotes the rule, and none is about a copied file or a rule's exception", () => {
  const output = [
    ['.gitignore', '2', 'build/', `./${GUIDE}`],
    ['.git/info/exclude', '1', '/plan.md', './plan.md'],
    ['.gitignore', '3', '!keep.md', './keep.md'],
  ];
  expect(lostToRules(`${output.flat().join('\0')}\0`)).toEqual([
    { path: GUIDE, problem: expect.stringContaining('`build/` in .gitignore') },
  ]);
});
