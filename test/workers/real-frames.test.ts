/* What Claude Code and Codex have been seen to send, cut down to the fields that matter. */
import { RequestError, type SessionUpdate, type ToolCallUpdate } from '@agentclientprotocol/sdk/unstable';
import { expect, test } from 'vitest';
import type { AcpContext } from '../../src/workers/acp/context.ts';
import { toFault } from '../../src/workers/acp/faults.ts';
import { HiddenFailures } from '../../src/workers/acp/hidden-failures.ts';
import {
  isOwnTool,
  mergeUpdate,
  outputOf,
  translateAsked,
  translateCall,
  type ExternalCall,
} from '../../src/workers/acp/plain-calls.ts';
import { resetInProse } from '../../src/workers/acp/reset-time.ts';

const context = { profile: { title: 'Agent' }, spec: { workFolder: {} } } as AcpContext;
const ofCodex = (codex: object): SessionUpdate => ({ sessionUpdate: 'session_info_update', _meta: { codex } });
const words = (text: string): SessionUpdate => ({
  sessionUpdate: 'agent_message_chunk',
  content: { type: 'text', text },
});
const faultOf = (error: unknown) => toFault(error, { hasWorked: true }, context);

test.each([
  ['builder error for url (about:blank)', 'AuthenticationFailed'],
  ['Authentication required', 'AuthenticationFailed'],
  ["You've hit your 5-hour limit · resets 10:56pm (UTC)", 'RateLimited'],
  ['API Error: Request rejected (429)', 'RateLimited'],
  ['API Error: 529 Overloaded.', 'ProviderUnavailable'],
  ['API Error: Connection refused', 'ProviderUnavailable'],
  ['Prompt is too long · the request is ~429 tokens', 'ContextWindowExceeded'],
])('a prompt that is refused with "%s" is %s', (message, code) => {
  expect(faultOf(new RequestError(-32603, message))).toMatchObject({ fault: { error: { code } } });
});

test.each([
  ['exceeded retry limit, last status: 429', 'RateLimited'],
  ['unexpected status 529', 'ProviderUnavailable'],
  ["Codex ran out of room in the model's context window.", 'ContextWindowExceeded'],
])('a turn that Codex ends with "%s" is %s, unless the model said that', (message, code) => {
  const failures = new HiddenFailures();
  failures.add(words(message));
  expect(failures.error).toBeUndefined();
  failures.add(ofCodex({ threadStatus: { type: 'systemError' } }));
  failures.add(words(`${message}\n\n`));
  expect(faultOf(failures.error)).toMatchObject({ fault: { error: { code, message: `Agent: ${message}` } } });
});

test.each([
  ['11:24pm (UTC)', '2026-12-29T21:24Z', '2026-12-29T23:24Z'],
  ['2am (Europe/Berlin)', '2026-12-29T21:24Z', '2026-12-30T01:00Z'],
  ['12:30am (Asia/Kolkata)', '2026-12-29T16:00Z', '2026-12-29T19:00Z'],
  ['9:24pm (UTC)', '2026-12-29T21:25Z', '2026-12-29T21:24Z'],
  ['4am (America/New_York)', '2027-03-14T05:00Z', '2027-03-14T08:00Z'],
  ['Jan 3, 5pm (UTC)', '2026-12-29T21:24Z', '2027-01-03T17:00Z'],
  ['Jan 3, 2027 at 5pm (UTC)', '2026-12-29T21:24Z', '2027-01-03T17:00Z'],
  ['5pm (Nowhere/Else)', '2026-12-29T21:24Z', undefined],
])('a limit that "resets %s", met at %s, ends at %s', (time, now, expected) => {
  const words = `You've hit your 5-hour limit · resets ${time}`;
  expect(resetInProse(words, new Date(now), false)).toBe(expected && Date.parse(expected));
});

test.each<[Partial<ToolCallUpdate>, boolean]>([
  [{ title: 'mcp__myco__report' }, true],
  [{ title: 'mcp.myco.read_mail' }, true],
  [{ title: 'send (myco MCP Server)' }, true],
  [{ title: 'mcp__myco_admin__deploy' }, false],
  [{ title: 'myco.toml' }, false],
  [{ title: 'myco/report', kind: 'edit' }, false],
])("whether %j is myco's own tool, which is not asked about, is %s", (fields, isOwn) => {
  expect(isOwnTool(mergeUpdate(undefined, { toolCallId: '1', ...fields }))).toBe(isOwn);
});

test('a command in an unknown form is asked about as a command', () => {
  const call = mergeUpdate(undefined, {
    toolCallId: '1',
    kind: 'execute',
    title: 'sudo ls',
    rawInput: { cmd: 'sudo ls' },
  });
  expect(translateAsked(call)).toMatchObject([{ name: 'bash', input: { command: 'sudo ls' } }]);
});

test('Codex is not left to wait for the network for ever', async () => {
  const failures = new HiddenFailures();
  for (let wait = 0; wait < 3; wait++)
    failures.add(ofCodex({ error: { message: 'Reconnecting... waiting for network' } }));
  expect(await failures.stuck.catch(faultOf)).toMatchObject({ code: 'ProviderUnavailable' });
});

const printed = (data: string) => ({ rawOutput: { exit_code: 0 }, _meta: { terminal_output_delta: { data } } });

test.each<[Partial<ToolCallUpdate>[], object, string]>([
  [[{ kind: 'read', locations: [{ path: '/f' }] }, printed('one')], { command: 'view', path: '/f' }, 'one'],
  [[{ kind: 'search', title: 'Search for x' }, printed('f:x')], { title: 'Search for x' }, 'f:x'],
  [
    [{ kind: 'edit', content: [{ type: 'diff', path: '/f', oldText: 'a', newText: 'b' }] }, { status: 'completed' }],
    { command: 'str_replace', path: '/f', old_str: 'a', new_str: 'b' },
    '(no output)',
  ],
  [[{ kind: 'execute', rawInput: {} }, { rawInput: { command: 'ls' } }, { rawOutput: 'f' }], { command: 'ls' }, 'f'],
])('the updates %j are one call', (updates, input, output) => {
  const call = updates.reduce<ExternalCall | undefined>(
    (known, update) => mergeUpdate(known, { toolCallId: '1', ...update }),
    undefined,
  )!;
  expect([translateCall(call).map((each) => each.input), outputOf(call)]).toEqual([[input], output]);
});
