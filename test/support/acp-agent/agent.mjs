/*
 * A small agent that speaks the Agent Client Protocol, and does what a script says: `node agent.mjs FOLDER`. FOLDER holds
 * `script.json`, whose shape is in `index.ts`, and the journal of each task, which is also where its sessions are kept.
 * It loads no SDK, so that it starts fast and shares no fault with myco.
 */
import { spawn } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { appendFileSync, existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { createInterface } from 'node:readline';

const folder = process.argv[2];
const { tasks, traits } = JSON.parse(readFileSync(join(folder, 'script.json'), 'utf8'));
const task = process.env.MYCO_TASK ?? 'root';
const journalFile = join(folder, `${task}.jsonl`);
const note = (entry) => appendFileSync(journalFile, `${JSON.stringify(entry)}\n`);
const journal = () =>
  existsSync(journalFile) ? readFileSync(journalFile, 'utf8').split('\n').slice(0, -1).map(JSON.parse) : [];
const refusal = (code, message, data) => Object.assign(new Error(message), { code, data });
const wordsOf = (prompt) => prompt.map(({ text }) => text).join('');

let sessionId;
let tools;
let totalUsd = 0;
/** The turn under way. */
let turn;

/** One end of a JSON-RPC connection, with a message on each line. */
function connect(input, output, handlers = {}) {
  const waiting = new Map();
  const send = (message) => output.write(`${JSON.stringify({ jsonrpc: '2.0', ...message })}\n`);
  const receive = async (line) => {
    const { id, method, params, result, error } = JSON.parse(line);
    if (!method) return waiting.get(id)?.(result ?? { error });
    try {
      if (method === traits.refuses) throw refusal(-32603, 'Internal error', { details: 'The settings are corrupt.' });
      if (!handlers[method]) throw refusal(-32601, 'Method not found');
      const answer = await handlers[method](params);
      if (id !== undefined) send({ id, result: answer ?? {} });
    } catch ({ code, message, data }) {
      if (id !== undefined) send({ id, error: { code: Number.isInteger(code) ? code : -32603, message, data } });
    }
  };
  createInterface({ input }).on('line', (line) => void receive(line));
  const request = (method, params, id = randomUUID()) =>
    new Promise((answer) => {
      waiting.set(id, answer);
      send({ id, method, params });
    });
  return { request, notify: (method, params) => send({ method, params }) };
}

const update = (sessionUpdate, fields) =>
  client.notify('session/update', { sessionId, update: { sessionUpdate, ...fields } });
const say = (text) => update('agent_message_chunk', { content: { type: 'text', text } });
const use = (fields) => update('usage_update', { used: 1000, size: 200_000, ...fields });

async function openSession(event, id, [server]) {
  sessionId = id;
  note({ event, sessionId });
  if (traits.lacksMcp) return;
  const relay = spawn(server.command, server.args, { stdio: ['pipe', 'pipe', 'inherit'] });
  tools = connect(relay.stdout, relay.stdin);
  const clientInfo = { name: 'test-agent', version: '1' };
  await tools.request('initialize', { protocolVersion: '2025-06-18', capabilities: {}, clientInfo });
  tools.notify('notifications/initialized');
}

/** Announces a call, asks for permission if it `asks`, and runs `work`, which resolves with its output and whether it failed. */
async function makeCall(fields, asks, work) {
  const toolCall = { toolCallId: randomUUID(), ...fields };
  update('tool_call', { ...toolCall, status: asks ? 'pending' : 'in_progress' });
  const options = ['allow_always', 'reject_once', 'allow_once'].map((kind) => ({ kind, optionId: kind, name: kind }));
  const answer = asks && (await client.request('session/request_permission', { sessionId, toolCall, options }));
  const choice = answer && (answer.outcome?.optionId ?? 'cancelled');
  if (choice) note({ event: 'permission', text: choice });
  const [rawOutput, failed] = !choice || choice === 'allow_once' ? await work() : ['Not allowed.', true];
  update('tool_call_update', { toolCallId: toolCall.toolCallId, status: failed ? 'failed' : 'completed', rawOutput });
}

async function runCommand(command) {
  const shell = spawn('bash', ['-c', command], { stdio: ['ignore', 'pipe', 'pipe'] });
  let output = '';
  for (const stream of [shell.stdout, shell.stderr]) stream.on('data', (text) => (output += text));
  void turn.cancelled.then(() => shell.kill('SIGKILL'));
  const [code] = await Promise.race([once(shell, 'close'), turn.cancelled.then(() => [1])]);
  return [output, code !== 0];
}

/** The ways in which real agents show that their allowance is spent. */
const LIMITS = {
  error(seconds) {
    use({ _meta: { '_claude/rateLimit': { status: 'rejected', resetsAt: Date.now() / 1000 + seconds } } });
    throw refusal(-32603, "Internal error: You've hit your limit", { errorKind: 'rate_limit' });
  },
  prose(seconds) {
    const message = `You've hit your usage limit. Try again in ${seconds} seconds.`;
    throw refusal(-32603, 'Internal error', { message, codexErrorInfo: 'usageLimitExceeded' });
  },
  silence: () => new Promise(() => undefined),
  end_turn: (seconds) => say(`Usage limit reached. Try again in ${seconds} seconds.`),
};

const STEPS = {
  say: ({ text }) => say(text),
  run: ({ command, asks }) =>
    makeCall({ kind: 'execute', title: command, rawInput: { command } }, asks, () => runCommand(command)),
  write({ path, text, asks }) {
    const content = [{ type: 'diff', path: resolve(path), newText: text }];
    return makeCall({ kind: 'edit', title: `Write ${path}`, content }, asks, () => [writeFileSync(path, text), false]);
  },
  tool: ({ name, input }) =>
    tools &&
    makeCall({ kind: 'other', title: `mcp__myco__${name}`, rawInput: input }, false, async () => {
      const { content, isError } = await tools.request('tools/call', { name, arguments: input });
      note({ event: name, text: wordsOf(content) });
      return [wordsOf(content), isError];
    }),
  spend({ usd }) {
    note({ event: 'spent', sessionId, totalUsd: (totalUsd += usd) });
    use({ cost: { amount: totalUsd, currency: 'USD' } });
  },
  /** Begins a call that never ends, as a server does. */
  serve: () => update('tool_call', { toolCallId: 'server', kind: 'execute', title: 'serve', status: 'in_progress' }),
  limit: ({ how, seconds }) => LIMITS[how](seconds),
  stop: ({ reason }) => (turn.stopReason = reason),
  /** Thinks until it is steered or cancelled. */
  hang: () => Promise.race([turn.steered, turn.cancelled]),
  die: () => process.stdout.write('', () => process.kill(process.pid, 'SIGKILL')) && LIMITS.silence(),
  junk() {
    process.stdout.write('Loading plugins...\n{"half":\n[1]\n42\n{"jsonrpc":"2.0","id":"unasked","result":{}}\n');
    update('weather_update', { sky: 'grey' });
    update('tool_call', { title: 7 });
    client.notify('_vendor/news', {});
  },
};

async function takeTurn({ prompt }) {
  const turns = tasks[task] ?? tasks['*'];
  const taken = journal().filter(({ event }) => event === 'prompt').length;
  note({ event: 'prompt', sessionId, text: wordsOf(prompt), time: Date.now() });
  const current = (turn = {});
  current.steered = new Promise((done) => (current.steer = done));
  current.cancelled = new Promise((done) => (current.cancel = done));
  try {
    for (const step of turns[taken] ?? turns.at(-1)) if (!current.isCancelled) await STEPS[step.do](step);
  } finally {
    turn = undefined;
  }
  if (traits.turnUsd) STEPS.spend({ usd: traits.turnUsd });
  const usage = { inputTokens: 100, outputTokens: 10, totalTokens: 110 };
  return { stopReason: current.isCancelled ? 'cancelled' : (current.stopReason ?? 'end_turn'), usage };
}

const client = connect(process.stdin, process.stdout, {
  initialize: () => ({
    protocolVersion: 1,
    agentCapabilities: { loadSession: !traits.lacksLoad },
    _meta: { steering: { supported: traits.steers === true } },
  }),
  async 'session/new'({ mcpServers }) {
    await openSession('new', randomUUID(), mcpServers);
    return { sessionId };
  },
  async 'session/load'({ sessionId: id, mcpServers }) {
    const entries = journal().filter((entry) => entry.sessionId === id);
    if (entries.length === 0) throw refusal(-32002, 'Resource not found');
    await openSession('load', id, mcpServers);
    if (!traits.forgetsCost) totalUsd = entries.findLast(({ event }) => event === 'spent')?.totalUsd ?? 0;
    say('This is replayed history.');
  },
  'session/prompt': takeTurn,
  'session/cancel'() {
    note({ event: 'cancel' });
    if (!turn || traits.ignoresCancel) return;
    turn.isCancelled = true;
    // A real agent takes a moment to wind up, and exits at once if its input ends.
    const { cancel } = turn;
    setTimeout(() => cancel(), 50);
  },
  '_session/steering'({ prompt }) {
    if (!turn) return { outcome: 'promptRequired' };
    note({ event: 'steer', text: wordsOf(prompt) });
    turn.steer();
    if (traits.answersNoSteer) return LIMITS.silence();
    return { outcome: 'injected' };
  },
});
process.stdin.on('end', () => process.exit());
