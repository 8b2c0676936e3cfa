import { expect, test } from 'vitest';
import { listAllows, narrowerNetwork, parseListedHost } from '../../src/core/host-list.ts';
import { maskedText } from '../../src/hosts/sandbox/masked-files.ts';
import { secretNamesIn, withoutSecrets } from '../../src/hosts/sandbox/secret-variables.ts';
import { explainWithheld } from '../../src/hosts/sandbox/withheld-notes.ts';

const named = (names: string) => Object.fromEntries(names.split(/\s+/).map((name) => [name, 'some-value']));
const TAIL = 'a1B2'.repeat(8);

test('a variable is a secret by its name or by its value', () => {
  const secrets = {
    ...named(`STRIPE_SECRET_KEY NPM_TOKEN PGPASSWORD MYSQL_PWD DB_PASS SECRET_KEY_BASE SENTRY_DSN MAILGUN_APIKEY
      npm_config__authToken RAILS_MASTER_KEY TF_VAR_db_password`),
    DATABASE_URL: 'postgres://me:pw@db/app',
    REDIS_URL: 'redis://:pw@cache',
    CONNECTION: 'Server=db;Password=pw',
    A: `ghp_${TAIL}`,
    B: `sk_live_${TAIL}`,
    C: '-----BEGIN RSA PRIVATE KEY-----',
  };
  const others = {
    ...named(`TOKENIZERS_PARALLELISM SSH_KEY_PATH KEYBOARD PWD OLDPWD GIT_AUTHOR_NAME XAUTHORITY PASSWORD_STORE_DIR
      MAX_TOKENS KEYTIMEOUT GIT_CONFIG_KEY_0 STRIPE_PUBLISHABLE_KEY AUTH_URL GIT_ASKPASS MONKEY`),
    USE_AUTH: 'true',
    PATH: `/opt/sk-${TAIL}/bin`,
    API: 'https://example.test:8080/a@b',
    HTTPS_PROXY: 'http://me:pw@proxy',
  };
  expect(secretNamesIn({ ...secrets, ...others })).toEqual(Object.keys(secrets));
});

test('a registry keeps its address, git keeps working, and `pass_env` wins', () => {
  const git = { GIT_CONFIG_COUNT: '1', GIT_CONFIG_VALUE_0: 'Authorization: Bearer x' };
  const env = { ...named('A_TOKEN B_TOKEN'), ...git, PIP_INDEX_URL: 'https://me:pw@pypi.test/simple' };
  expect(withoutSecrets(env, ['B_TOKEN'])).toEqual({
    B_TOKEN: 'some-value',
    PIP_INDEX_URL: 'https://pypi.test/simple',
  });
});

test.for([
  ['registry=https://r.test/\r\n//r.test/:_authToken=abc\r\n_auth=abc\r\n', 'registry=https://r.test/\r\n'],
  ['//r.test:8443/npm/:_password="abc"\nalways-auth=true', 'always-auth=true'],
  ['npmScopes:\n  a:\n    npmAuthToken: abc\n', 'npmScopes:\n  a:\n'],
  ['<id>a</id><password>abc</password>', '<id>a</id><password></password>'],
  ['npmAuthIdent: "me:abc"\n"//r.test/:_authToken" "abc"\nset -gx A_TOKEN abc\nset -gx A b', 'set -gx A b'],
  ['a = { token = "abc", url = "u" }', 'a = { token = "", url = "u" }'],
  ['<name>Private-Token</name>\n<value>abc</value>', '<name>Private-Token</name>\n<value></value>'],
  ['export A="-----BEGIN PRIVATE KEY-----\nabc\n-----END PRIVATE KEY-----"', 'export A=""'],
  ['<name>env</name><value>dev</value>', undefined],
  ['index-url = https://me:abc@r.test', 'index-url = https://r.test'],
  ['org.gradle.caching=true\nnexusPassword=abc', 'org.gradle.caching=true'],
  ['if a; then\n  export A_TOKEN="abc"\nfi\nexport EDITOR=vi', 'if a; then\n  :\nfi\nexport EDITOR=vi'],
  ['[user]\n\tsigningkey = ABC\n[credential]\n\thelper = store', undefined],
])('the copy of %j has no password', ([text = '', clean = text]) => {
  expect(maskedText(text)).toBe(clean);
});

test.for([
  ['echo $A_TOKEN', '', /keeps A_TOKEN from/],
  ['./run', "KeyError: 'A_TOKEN'", /keeps A_TOKEN from/],
  ['./run', '401 Unauthorized', /keeps A_TOKEN from/],
  ['npm i', 'npm error code E401', /sandbox\.readable/],
  ['echo $B_TOKEN $A_TOKENS', '1 test failed', /^$/],
] as const)('the note for `%s` that fails with "%s"', ([command, failure, note]) => {
  const paths = { writable: [], guarded: [], hidden: [], visible: [], temp: '' };
  const confinement = { ...paths, network: true, isForModel: true, passEnv: ['B_TOKEN'] };
  expect(explainWithheld(command, failure, confinement, ['A_TOKEN', 'B_TOKEN']) ?? '').toMatch(note);
});

test('a list of hosts allows its names and ports, and no others', () => {
  const list = ['A.test', '*.b.test:443', '[::1]:80'];
  const allowed = ['a.test:22', 'a.test.:80', 'x.y.b.test:443', '[::1]:80'];
  const refused = ['x.a.test:80', 'xa.test:80', 'b.test:443', 'xb.test:443', 'x.b.test:80', 'x%2f.b.test:443'];
  expect([...allowed, ...refused].filter((host) => listAllows(list, host))).toEqual(allowed);
  expect(['*', 'https://a.test', 'a.test/x', 'a.*', 'a.test:99999', ''].filter(parseListedHost)).toEqual([]);
  expect(narrowerNetwork(list, ['x.b.test:443', 'c.test', '*.test:22'])).toEqual(['x.b.test:443']);
});
