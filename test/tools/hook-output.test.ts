import { expect, test } from 'vitest';
import type { ClaudeHook } from '../../src/config/set-up/part.ts';
import { hookLabel, matcherAccepts, runClaudeHooks } from '../../src/tool-runtime/claude-hooks/run-hooks.ts';
import type { HostApi } from '../../src/hosts/protocol.ts';

const HOOK: ClaudeHook = {
  event: 'PreToolUse',
  matcher: '',
  command: 'g',
  timeoutSeconds: 1,
  isAsync: false,
  scripts: {},
};
const specific = (fields: object) => JSON.stringify({ hookSpecificOutput: fields });

test.for([
  [{ stdout: 'Fine.' }, []],
  [{ stdout: specific({ permissionDecision: 'allow' }) }, []],
  [{ stdout: `A log.\n${specific({ permissionDecision: 'deny', permissionDecisionReason: 7 })}` }, ['block']],
  [{ stdout: '{"permissionDecision": "deny"}' }, ['block']],
  [{ stdout: '{"decision": "block"}' }, ['block']],
  [{ stdout: specific({ permissionDecision: 'ask' }) }, ['ask']],
  [{ stdout: specific({ permissionDecision: 'perhaps' }) }, ['ask']],
  [{ stdout: specific({ permissionDecision: 'allow', updatedInput: {} }) }, ['ask']],
  [{ stdout: specific({ additionalContext: 'More.' }) }, ['context']],
  [{ stdout: '{"continue": false}' }, ['stop']],
  [{ stdout: '{"systemMessage": "Hello."}' }, ['warning']],
  [{ exitCode: 2 }, ['block']],
  [{ exitCode: 1 }, ['warning']],
  [{ exitCode: 127 }, ['warning', 'block']],
  [{ ending: 'timeout' }, ['warning', 'block']],
  [{ stdout: '{"decision": "block", "reason": "a "quote""}' }, ['warning', 'block']],
] as const)('what a PreToolUse hook means by %j', async ([result, meaning]) => {
  const seen: string[] = [];
  const api = { exec: async () => ({ ending: 'exited', exitCode: 0, stdout: '', stderr: '', ...result }) };
  const setting = { session: '', project: import.meta.dirname, transcript: '', redact: (text: string) => text };
  const warn = () => void seen.push('warning');
  const output = await runClaudeHooks([HOOK], {}, { ...setting, warn, api: api as unknown as HostApi });
  expect([...seen, ...Object.entries(output).flatMap(([key, value]) => (value ? key : []))]).toEqual(meaning);
});

test.for([
  ['Edit|Write', 'Write', true],
  ['Edit, Write', 'Write', true],
  ['Write', 'TodoWrite', false],
  ['Agent', 'Task', true],
  ['mcp__db__.*', 'mcp__db__query', true],
  ['mcp__db', 'mcp__db__query', true],
  ['^Bash$', 'Read', false],
] as const)('the matcher %s, for %s', ([matcher, tool, isAccepted]) => {
  expect(matcherAccepts({ ...HOOK, matcher }, tool)).toBe(isAccepted);
});

test.each([
  ['./guard.sh\n', './guard.sh'],
  ['# No edits on main\r\nexit 2', '# No edits on main…'],
  ['x'.repeat(101), `${'x'.repeat(100)}…`],
])('the hook %j is named in one line', (command, label) => {
  expect(hookLabel(command)).toBe(label);
});
