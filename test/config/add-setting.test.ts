import { lstatSync, readFileSync, statSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { addSetting } from '../../src/config/add-setting.ts';
import { scratch } from '../support/scratch.ts';

const MODEL = { key: 'model', value: 'ollama/a"b' };
const AGENT = { table: 'orchestrate', key: 'agent', value: 'codex' };

test.each([
  [MODEL, '# Mine\n[limits]\nagents = 2', 'model = "ollama/a\\"b"\n# Mine\n[limits]\nagents = 2'],
  [MODEL, '\uFEFFeffort = "low"\r\n', '\uFEFFmodel = "ollama/a\\"b"\r\neffort = "low"\r\n'],
  [AGENT, 'effort = "low"', 'effort = "low"\n[orchestrate]\nagent = "codex"\n'],
  [AGENT, '[ orchestrate ] # x\n[limits]\n', '[ orchestrate ] # x\nagent = "codex"\n[limits]\n'],
  [AGENT, 'orchestrate.verify = "x"\n', 'orchestrate.agent = "codex"\norchestrate.verify = "x"\n'],
  [AGENT, 'a = """\n[orchestrate]\n"""\n', 'a = """\n[orchestrate]\n"""\n[orchestrate]\nagent = "codex"\n'],
])('%j is added to %j', (setting, before, after) => {
  const file = join(scratch(), 'config.toml');
  writeFileSync(file, before);
  addSetting(file, setting);
  expect(readFileSync(file, 'utf8')).toBe(after);
});

test.each([
  ['an inline table', Buffer.from('orchestrate = { verify = "x" }\n')],
  ['the key already', Buffer.from('[orchestrate]\nagent = "claude"\n')],
  ['UTF-16', Buffer.from('\uFEFFeffort = "low"\n', 'utf16le')],
])('a file with %s is left alone', (_name, bytes) => {
  const file = join(scratch(), 'config.toml');
  writeFileSync(file, bytes);
  expect(() => addSetting(file, AGENT)).toThrow(/cannot safely/);
  expect(readFileSync(file)).toEqual(bytes);
});

test('a linked file stays linked, and keeps its mode', () => {
  const folder = scratch();
  const [real, link] = [join(folder, 'real.toml'), join(folder, 'config.toml')];
  symlinkSync(real, link);
  expect(() => addSetting(link, AGENT)).toThrow(/ENOENT/);
  writeFileSync(real, '', { mode: 0o600 });
  addSetting(link, AGENT);
  expect([lstatSync(link).isSymbolicLink(), statSync(real).mode & 0o777]).toEqual([true, 0o600]);
  expect(readFileSync(real, 'utf8')).toContain('codex');
});
