import { expect, test } from 'vitest';
import { strayCommandError } from '../../cli/stray-command.ts';

const COMMANDS = ['orchestrate', 'plan', 'resume', 'tree', 'logs', 'why', 'mcp', 'config', 'doctor', 'host', 'hosts'];

test.each([
  [['orchestate', 'plan.md'], '`myco orchestrate`'],
  [['ochestrat', 'plan.md'], '`myco orchestrate`'],
  [['orch', 'plan.md'], '`myco orchestrate`'],
  [['plna', 'Add invoices'], '`myco plan`'],
  [['Doctor'], '`myco doctor`'],
  [['log', 'api'], '`myco logs`'],
  [['mpc', 'list'], '`myco mcp`'],
  [['plan.md'], '`myco orchestrate plan.md`'],
  [['./specs/TASKS.MD'], '`myco orchestrate ./specs/TASKS.MD`'],
  [['run', 'plan.md'], '`myco orchestrate PLAN`'],
  [['login'], 'no account'],
  [['auth', 'login', 'anthropic'], 'no account'],
  [['exec', 'fix', 'the', 'bug'], '`myco -p PROMPT`'],
  [['plugin', 'install', 'linter'], 'no plugins'],
  [['mcp', 'add', 'tracker'], '.mcp.json'],
  [['config', 'set', 'model', 'x'], 'config.toml'],
  [['frobnicate'], '`myco --help`'],
  [['themes', 'list'], '`myco --help`'],
])('%j is refused, and the hint has %s', (words, named) => {
  expect(strayCommandError(words, COMMANDS)).toMatchObject({
    code: 'UsageInvalid',
    hint: expect.stringContaining(named),
  });
});

test.each([
  [[]],
  [['fix the bug']],
  [['fix', 'the', 'bug']],
  [['add', 'tests']],
  [['who', 'wrote', 'this']],
  [['run', 'the', 'tests']],
  [['login', 'is', 'broken']],
  [['summarise plan.md']],
  [['README.md', 'is', 'stale']],
  [['@plan.md']],
  [['hello']],
  [['Go.']],
  [['mcp', 'login', 'tracker']],
])('%j is let through', (words) => {
  expect(strayCommandError(words, COMMANDS)).toBeUndefined();
});
