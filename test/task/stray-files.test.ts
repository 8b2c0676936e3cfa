import { createHash } from 'node:crypto';
import { expect, test } from 'vitest';
import { findStrayFiles } from '../../src/task/checks/stray-files.ts';
import { changeTo, type Tree } from '../support/changed-files.ts';

const MIB = 1024 * 1024;
const noise = createHash('sha512').update('noise').digest('base64').replace(/\W/g, '');
const token = ['ghp', noise.slice(0, 36)].join('_');
const keyHeader = ['-----BEGIN', 'RSA', 'PRIVATE', 'KEY-----'].join(' ');
const key = `${keyHeader}\n${noise}\n`;

function verdicts(edits: Tree, named: string[] = [], tree: Tree = {}) {
  return findStrayFiles(changeTo(tree, edits), named).map(({ path, isBarred }) => (isBarred ? `${path} barred` : path));
}

test.each<[string, string | number]>([
  ['.env', 'SECRET=abc123'],
  ['.env', '\ufeffexport API_KEY="k-9f8e7d"\r\n'],
  ['api/.env.local', 'DATABASE_URL=postgres://app:s3cr3tpw@db.internal.net/app'],
  ['.env.production', 'DB_PASSWORD=hunter22'],
  ['.npmrc', '//registry.example.com/:_authToken=9f8e7d6c'],
  ['.aws/credentials', 'aws_secret_access_key = 9f8e7d6c'],
  ['credentials.json', '{"client_secret": "9f8e7d6c"}'],
  ['.netrc', 'machine a login b password c'],
  ['id_ed25519', 400],
  ['certs/server.pem', key],
  ['account.json', JSON.stringify({ key })],
  ['src/config.js', `const token = '${token}';`],
  ['.env.example', `TOKEN=${token}`],
  ['README.md', `AKIA${noise.toUpperCase().slice(0, 16)}`],
  ['docs/login.md', token],
  ['data.bin', 101 * MIB],
])('%s is barred', (path, content) => {
  expect(verdicts({ [path]: content })).toEqual([`${path} barred`]);
});

test.each<[string, string | number]>([
  ['.env', 'PORT=3000'],
  ['test/certs/server.key', key],
  ['tests/.env', 'SECRET=abc123'],
  ['.env.test', 'SECRET=abc123'],
  ['data.bin', 6 * MIB],
  ['core', 4096],
  ...`scratch_debug.py debug.js src/debug.ts tmp.txt tmp_check.py tmp/a.js temp2.js repro.py debug_parser.py output.txt
    src/a.js.orig a.rej a.py.bak .a.swp a.js~ server.log nohup.out src/.DS_Store a.pyc`
    .split(/\s+/)
    .map((path): [string, string] => [path, 'x']),
])('%s is flagged', (path, content) => {
  expect(verdicts({ [path]: content })).toEqual([path]);
});

test.each<[string, string | number]>([
  ['.env.example', 'SECRET=abc123'],
  ['.env.development', 'PORT=3000\nAPI_KEY=\nSECRET=changeme\nTOKEN=${TOKEN}\nVITE_MAP_KEY=9f8e7d\n# PASSWORD=9f8e7d'],
  ['.npmrc', '//registry.example.com/:_authToken=${NPM_TOKEN}'],
  ['README.md', `${['AKIA', 'IOSFODNN7', 'EXAMPLE'].join('')} ghp_${'x'.repeat(36)}`],
  ['src/pem.js', `if (text.startsWith('${keyHeader}')) parse(text);`],
  ['src/secrets.py', 'password = read()'],
  ['.env.production', 'SORT_KEY=name\nAUTH=basic'],
  ['locales/de/credentials.json', '{"password": "Kennwort"}'],
  ['android/app/debug.keystore', 2000],
  ['logo.png', MIB],
  ...`vendor/a/a.go test/fixtures/node_modules/a/index.js testdata/server.log src/template.js src/tmpl.js src/core
    src/temperature.py app/debug_toolbar.py docs/debug.md debug.go src/target/a.js src/coverage/report.js tmp/.keep`
    .split(/\s+/)
    .map((path): [string, string] => [path, 'x']),
])('%s is let through', (path, content) => {
  expect(verdicts({ [path]: content })).toEqual([]);
});

test('a token that a service issued is barred in a test or a cache too', () => {
  const text = `login('${token}')`;
  expect(verdicts({ 'test/api.test.js': text, '.cache/token': text })).toEqual(
    expect.arrayContaining(['test/api.test.js barred', '.cache/token barred']),
  );
});

test('a secret that the text of a task only mentions is barred', () => {
  const change = changeTo({}, { '.env': 'API_KEY=8f3a9c1d7e5b2a64' });
  expect(findStrayFiles(change, ['.env'], [])).toMatchObject([{ path: '.env', isBarred: true }]);
});

test('a folder of packages or a cache is one finding', () => {
  const paths = ['web/node_modules/a/a.js', 'web/node_modules/b/debug.js', '.pytest_cache/v/a', 'target/debug/a'];
  const edits = Object.fromEntries(paths.map((path) => [path, 1]));
  expect(verdicts(edits, ['web/'])).toEqual(['web/node_modules/', '.pytest_cache/', 'target/']);
});

test.each(['pyvenv.cfg', 'conda-meta/history'])('a Python environment of any name is known by its %s', (mark) => {
  const paths = [`api/py/${mark}`, 'api/py/bin/activate', 'api/py/lib/site-packages/a.py', 'api/pyramid.py'];
  expect(verdicts(Object.fromEntries(paths.map((path) => [path, 1])))).toEqual(['api/py/']);
  expect(verdicts({ [`tests/fixtures/py/${mark}`]: 1 })).toEqual([]);
});

test.each([
  ["import { log } from './debug.ts';", []],
  ["import debug from 'debug';", ['src/debug.ts']],
  ['const debug = true;', ['src/debug.ts']],
])('src/debug.ts beside `%s`', (code, expected) => {
  expect(verdicts({ 'src/debug.ts': 'x', 'src/a.ts': code })).toEqual(expected);
});

test('only what is new counts', () => {
  const tree = {
    'a.js': token,
    'debug.js': '1',
    'big.bin': 6 * MIB,
    'grows.bin': MIB,
    '.env': 'SECRET=abc123',
    'a.log': '1',
  };
  const edits = { 'a.js': `${token} 2`, 'debug.js': '2', 'big.bin': 7 * MIB, 'grows.bin': 6 * MIB, 'a.log': null };
  expect(verdicts({ ...edits, '.env': 'SECRET=abc123\nPORT=1' }, [], tree)).toEqual(['grows.bin']);
});

test('a secret that moves to another file is not new', () => {
  expect(verdicts({ 'a.js': '', 'b.js': token }, [], { 'a.js': token })).toEqual([]);
});

test.each<[string, string, string | number, boolean]>([
  ['./.env', '.env', 'SECRET=abc123', true],
  ['certs/*.pem', 'certs/a.pem', key, true],
  ['data/big.bin', 'data/big.bin', 101 * MIB, true],
  ['data/', 'data/big.bin', 6 * MIB, true],
  ['src/**', 'src/debug.js', 'x', true],
  ['node_modules/a', 'node_modules/a/a.js', 1, true],
  ['certs', 'certs/a.pem', key, false],
  ['src/**', 'src/.env', 'SECRET=abc123', false],
  ['**/*.*', 'certs/a.pem', key, false],
  ['src/**/*.js', 'src/a.js', token, false],
  ['data/*', 'data/big.bin', 101 * MIB, false],
])('`files: %s` and %s', (entry, path, content, isNamed) => {
  expect(verdicts({ [path]: content }, [entry])).toEqual(isNamed ? [] : [`${path} barred`]);
});

test('no finding quotes a secret', () => {
  const findings = findStrayFiles(changeTo({}, { 'a.js': token, '.env': `KEY=${noise}`, 'a.pem': key }), []);
  expect(findings).toHaveLength(3);
  expect(JSON.stringify(findings)).not.toContain(noise.slice(0, 8));
});
