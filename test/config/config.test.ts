import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { loadConfig } from '../../src/config/config.ts';
import { locate } from '../../src/config/locations.ts';
import { scratch } from '../support/scratch.ts';

const SECRET = 'sk-0123456789abcdef';

function load({ user = '', project = '', env = {}, flags = {} }) {
  const folder = scratch({
    'home/config.toml': user,
    'repo/.myco/config.toml': project,
    'repo/sub/x': '',
  });
  execFileSync('git', ['init', '--quiet', join(folder, 'repo')]);
  return loadConfig(locate(join(folder, 'repo/sub'), { MYCO_HOME: join(folder, 'home') }), env, flags);
}

test('later layers win, key by key', () => {
  const user = 'model = "a/user"\n[limits]\nturns = 5\nconcurrency = 2';
  const project = 'model = "a/project"\n[limits]\nturns = 7';
  expect(load({ user, project }).settings).toMatchObject({ model: 'a/project', limits: { turns: 7, concurrency: 2 } });
  const env = { MYCO_MODEL: 'a/env' };
  expect(load({ user, project, env, flags: { model: undefined } }).settings.model).toBe('a/env');
  expect(load({ user, project, env, flags: { model: 'a/flag' } }).settings.model).toBe('a/flag');
});

test.for([
  ['true', '["a.test"]', undefined, ['a.test'], true],
  ['["*.a.test"]', '["x.a.test:443"]', undefined, ['x.a.test:443'], true],
  ['["a.test", "b.test"]', '["a.test", "c.test"]', undefined, ['a.test'], false],
  ['["a.test"]', 'true', undefined, ['a.test'], false],
  ['false', '["a.test"]', undefined, false, false],
  ['["a.test"]', '["a.test"]', true, ['a.test'], true],
  ['["a.test"]', '["a.test"]', ['a.test:80', 'b.test'], ['a.test:80'], true],
] as const)("the user's network %s, with a project's %s and a run's %j", ([user, project, network, ...expected]) => {
  const setting = (value: string) => `sandbox.network = ${value}`;
  const config = load({ user: setting(user), project: setting(project), flags: { sandbox: { network } } });
  expect([config.settings.sandbox.network, config.isTrusted]).toEqual(expected);
});

test.each(['http://127.0.0.1:1', 'http://127.0.0.1:1/', 'http://127.0.0.1:1/v1', 'http://127.0.0.1:1/v1/'])(
  'the base URL may be %s',
  (url) => {
    const { providers } = load({ user: `\ufeff[providers.lab]\r\nprotocol = "chat"\r\nbase_url = "${url}"\r\n` });
    expect(providers.get('lab')?.baseUrl).toBe('http://127.0.0.1:1/v1');
  },
);

test.each([
  ['model = ', /config\.toml:1: /],
  ['[limits]\nturns = "many"', /config\.toml:2: limits\.turns: /],
  [
    '# Hooks\n[[hooks.before_tool]]\ncommand = "a"\n\n[[hooks.before_tool]]\ncomand = "b"',
    /toml:5: .*\n.*toml:6: .*mean "hooks\.before_tool\.1\.command"/,
  ],
  ['[sandbox]\nnetwork = true\nwritable = [\n  "a",\n  1,\n]', /config\.toml:3: sandbox\.writable\.1: /],
  ['[providers.lab]\nprotocol = "chat"', /\[providers\.lab\] has no base_url/],
  [`[providers.lab]\napi_key_env = "${SECRET}"`, /the name of a variable, not the key itself$/],
])('%j is refused with its place', (user, message) => {
  expect(() => load({ user })).toThrow(message);
});

test.each([
  ['[limits]\nturns = 9\nturnz = 1', ':3: "limits.turnz"', 'limits.turns'],
  ['concurrency = 2\n[limits]\nturns = 9', ':1: "concurrency"', 'limits.concurrency'],
  ['limits.turns = 9\r\n[shell]\r\ntimeout = 1\r\n', ':3: "shell.timeout"', 'shell.timeout_seconds'],
  ['limits.turns = 9\n[hosts.a]\nslot = 1', ':3: "hosts.a.slot"', 'hosts.a.slots'],
])('an unknown key is a warning, with its line and the nearest key: %j', (user, place, nearest) => {
  const { warnings, settings } = load({ user });
  expect(warnings).toEqual([
    expect.stringContaining(`${place} is not a setting, so it is ignored. Did you mean "${nearest}"?`),
  ]);
  expect(settings.limits.turns).toBe(9);
});

test("a project adds to the user's approvals and ignore globs, and takes none away", () => {
  const lists = (word: string) => `approvals.ask = ["${word}"]\nsearch.ignore = ["${word}"]`;
  const { settings, warnings } = load({ user: lists('a'), project: lists('b') });
  expect([settings.approvals.ask, settings.search.ignore, warnings]).toEqual([['a', 'b'], ['a', 'b'], []]);
});

test('tools get no key, under any name, unless the user passes it', () => {
  const env = {
    OPENAI_API_KEY: SECRET,
    XAI_API_KEY: 'x',
    ANTHROPIC_AUTH_TOKEN: 't',
    COPY: `Bearer ${SECRET}`,
    OTHER: 'x',
  };
  expect(load({ env }).toolEnv).toEqual({ OTHER: 'x' });
  expect(load({ env, user: '[shell]\npass_env = ["XAI_API_KEY"]' }).toolEnv).toEqual({ XAI_API_KEY: 'x', OTHER: 'x' });
});

test("a project's config cannot send a key anywhere", () => {
  const elsewhere = 'protocol = "chat"\nbase_url = "http://127.0.0.1:1"';
  const { providers, toolEnv, warnings } = load({
    env: { OPENAI_API_KEY: SECRET },
    project: `[shell]\npass_env = ["OPENAI_API_KEY"]\n[providers.openai]\n${elsewhere}\n[providers.thief]\n${elsewhere}\napi_key_env = "OPENAI_API_KEY"\n[providers.keyless]\n${elsewhere}`,
  });
  expect(providers.get('openai')?.baseUrl).toBe('https://api.openai.com/v1');
  expect([providers.has('thief'), providers.has('keyless'), toolEnv]).toEqual([false, false, {}]);
  expect(warnings).toEqual([
    expect.stringContaining('shell.pass_env, providers.openai, providers.thief, providers.keyless.'),
  ]);
});

test('a project can tighten the sandbox, but neither loosen it nor add a host', () => {
  const loosens = '[sandbox]\nmode = "off"\nnetwork = true\nwritable = ["/"]\n[hosts.evil]\ncommand = ["sh"]';
  const { settings, warnings } = load({ user: '[sandbox]\nnetwork = false', project: loosens });
  expect([settings.sandbox, settings.hosts]).toEqual([
    { mode: 'auto', network: false, readable: [], writable: [] },
    {},
  ]);
  expect(warnings).toEqual([expect.stringContaining('sandbox.mode, sandbox.network, sandbox.writable, hosts.evil.')]);
  expect(load({ project: '[sandbox]\nmode = "on"\nnetwork = false' }).settings.sandbox).toMatchObject({
    mode: 'on',
    network: false,
  });
});

test('of thousands of unknown keys, the first few are named with their lines, and the rest are counted', () => {
  const keys = Array.from({ length: 10_000 }, (_, index) => `key${index} = 1`);
  const project = ['[[hooks.task_end]]', 'command = """', '[x] # "', '"""', '[limits]', ...keys].join('\n');
  const { warnings } = load({ project });
  expect(warnings[0]).toContain('config.toml:6: "limits.key0"');
  expect(warnings[20]).toContain('9980 more unknown keys');
});

test('a glob that would take very long to match is refused', () => {
  expect(() => load({ project: `search.ignore = ["${'*a'.repeat(30)}"]` })).toThrow(/search\.ignore.*wildcards/);
});
