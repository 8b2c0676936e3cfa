import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import type { Result, SessionEvent } from '../../src/index.ts';
import { outcomes } from '../support/evidence.ts';
import { HOSTS, type Round } from './round.ts';
import { CLASHING, COMMAND, EXTERNAL, fileOf, LETTERS, NEW_TEST, TASKS } from './scenario.ts';

/* The crash contract, held against what a finished round has left. None of myco's own code is used to judge it. */

const count = (text: string, part: string) => text.split(part).length - 1;
const read = (file: string) => (existsSync(file) ? readFileSync(file, 'utf8') : '');

export function* violationsOf(round: Round, result: Result): Generator<string> {
  const effects = read(join(round.folder, 'effects')).split('\n').filter(Boolean);
  yield* lostAcknowledgements(round);
  yield* repeatedRequests(round, effects);
  yield* repeatedEffects(round, effects);
  for (const rejection of round.server.rejections) yield `The provider rejected a request: ${rejection}`;
  yield* misreadMail(round);
  yield* wrongExternalTurns(round);
  yield* needlessMoves(round);
  yield* repeatedReviews(round);
  yield* wrongEvidence(result);
  yield* wrongHistory(round, result, effects);
}

function* lostAcknowledgements({ events, sessionFolder }: Round): Generator<string> {
  const lines = read(join(sessionFolder, 'rollout.jsonl')).split('\n');
  for (const event of events) {
    if (!isDeepStrictEqual(JSON.parse(lines[event.seq - 1] || '{}'), event))
      yield `Record ${event.seq}, ${event.type}, was acknowledged and then lost.`;
  }
}

/** A reply is known to have been recorded once a later request holds it, or a command of it has run. */
function* repeatedRequests({ server, model }: Round, effects: string[]): Generator<string> {
  const actedOn = new Set(effects.map((number) => model.issued[Number(number)]));
  const due = new Map<string, number>();
  for (const request of server.requests) {
    const { agent, turn } = request;
    if (turn < (due.get(agent) ?? 0)) yield `Reply ${turn + 1} of ${agent} was recorded, and requested again.`;
    due.set(agent, turn + (actedOn.has(request) ? 1 : 0));
  }
}

function* repeatedEffects({ server }: Round, effects: string[]): Generator<string> {
  for (const effect of new Set(effects))
    if (effects.indexOf(effect) !== effects.lastIndexOf(effect)) yield `Command ${effect} ran twice.`;
  const shown = new Set(
    server.requests.flatMap(({ text }) => [...text.matchAll(/\[\w+ (\d+)\]/g)].map(([, number]) => number!)),
  );
  for (const number of shown) if (!effects.includes(number)) yield `Command ${number} has a result, and never ran.`;
}

function* misreadMail({ server, steers, agent: external }: Round): Generator<string> {
  const seenBy = (reader: string) => server.requests.findLast(({ agent }) => agent === reader)?.text ?? '';
  for (const { agent, text } of steers) {
    // An external agent is told again what it may have lost.
    const isExternal = EXTERNAL.includes(basename(agent));
    const times = isExternal ? external.timesTold(basename(agent), text) : count(seenBy(agent), text);
    if (isExternal ? times === 0 : times !== 1) yield `${agent} read "${text}" ${times} times.`;
  }
  const letters = seenBy('/parent').match(/Letter \d\./g);
  if (!isDeepStrictEqual(letters, LETTERS)) yield `/parent read these letters: ${letters?.join(' ')}`;
}

/**
 * Each call of an external agent has one result, and once it has reported, only mail sets it to work again. After a steer, which
 * the agent may only have queued, that holds from the end of the turn.
 */
function* wrongExternalTurns({ sessionFolder }: Round): Generator<string> {
  const lines = read(join(sessionFolder, 'rollout.jsonl')).trimEnd().split('\n');
  const records = lines.map((line) => JSON.parse(line) as SessionEvent);
  for (const task of EXTERNAL) {
    const open = new Set<string>();
    let [hasReported, isSteered] = [false, false];
    for (const record of records.filter((each) => 'agent' in each && each.agent === `/${task}`)) {
      if (record.type === 'prompt' && record.mail.length > 0) hasReported = false;
      if (record.type === 'prompt' && record.sources?.some(({ from }) => from === 'user')) isSteered = true;
      if (record.type === 'reply' && record.stop === 'complete' && record.parts.every(({ type }) => type !== 'call'))
        isSteered = false;
      if (record.type === 'tool.intent' && hasReported && !isSteered)
        yield `${task} had reported, and was set to work again.`;
      if (record.type === 'tool.intent') open.add(record.callId);
      if (record.type !== 'tool.result') continue;
      if (!open.delete(record.callId)) yield `A call of ${task} has a result too many.`;
      hasReported ||= record.outcome !== undefined;
    }
    if (open.size > 0) yield `${task} has calls with no result.`;
  }
}

/** A move loses what was not reported, and no host here stays down. Only work that has merged goes home without waiting. */
function* needlessMoves({ events }: Round): Generator<string> {
  for (const event of events)
    if (event.type === 'task.moved' && event.host)
      yield `${event.task} moved from ${event.from} to ${event.host}, though no lease had ended.`;
}

/** Work gets a new reviewer only once it has changed: its worker has run again, or for the whole, another task has merged. */
function* repeatedReviews({ sessionFolder }: Round): Generator<string> {
  const reviewers = new Map<string, string>();
  for (const line of read(join(sessionFolder, 'rollout.jsonl')).trimEnd().split('\n')) {
    const record = JSON.parse(line) as SessionEvent;
    if (record.type === 'task.phase' && record.phase === 'work') reviewers.delete(record.task);
    if (record.type === 'plan.advanced' && record.task) reviewers.delete(record.plan);
    if (record.type !== 'agent.spawned' || !record.isReviewer) continue;
    const owner = dirname(record.agent);
    if ((reviewers.get(owner) ?? record.agent) !== record.agent) yield `${owner} was reviewed twice.`;
    reviewers.set(owner, record.agent);
  }
}

function* wrongEvidence({ tasks, evidence }: Result): Generator<string> {
  const ofCheats = tasks.find(({ id }) => id === 'cheats')?.evidence ?? [];
  const found = outcomes({ evidence: [...ofCheats, ...evidence] });
  const wanted = { 'stray-files': 'passed', 'fail-first': 'flagged', accept: 'passed' };
  for (const [check, outcome] of Object.entries(wanted))
    if (found[check] !== outcome) yield `The evidence of ${check} is ${found[check]}.`;
}

function* wrongHistory(round: Round, result: Result, effects: string[]): Generator<string> {
  // Only a command that was cut off may fail, since it must not be run again.
  const failed = result.tasks.filter(({ status }) => status !== 'done');
  for (const { id, error } of failed)
    if (id !== COMMAND || error?.code !== 'Interrupted') yield `Task ${id} failed: ${JSON.stringify(error)}`;
  if (!result.landed) yield `The work did not land: ${JSON.stringify(result.error)}`;
  const done = [...TASKS, ...(failed.length > 0 ? [] : [COMMAND, 'fix-1'])];
  if (done.includes(COMMAND) && !effects.includes(COMMAND)) yield 'The command is done, and never ran.';

  const marks = round.git('log', '--format=%(trailers:key=Myco-Task,valueonly)').split('\n').filter(Boolean);
  if (!isDeepStrictEqual(marks.toSorted(), done.toSorted())) yield `The marks in the history are ${marks.join(', ')}.`;
  const files = round.git('ls-tree', '--name-only', 'HEAD').split('\n');
  const wanted = [
    'plan.md',
    'inner.md',
    'shared.txt',
    NEW_TEST,
    ...done.filter((task) => task !== 'nested').map(fileOf),
  ];
  if (!isDeepStrictEqual(files.toSorted(), wanted.toSorted())) yield `The files are ${files.join(', ')}.`;
  const shared = round.git('show', 'HEAD:shared.txt').split('\n');
  if (!isDeepStrictEqual(shared.toSorted(), [...CLASHING, 'start'])) yield `shared.txt has ${shared.join(', ')}.`;

  const open = ['plan.md', 'inner.md'].map((name) => count(read(join(round.repository, name)), '[ ]'));
  if (!isDeepStrictEqual(open, [failed.length, 0])) yield `The plans have ${open.join(' and ')} open boxes.`;
  const status = round.git('status', '--porcelain', '--', '.', ':!*.md');
  if (status) yield `The checkout is not clean: ${status}`;
  const branches = round
    .git('for-each-ref', '--format=%(refname:short)', 'refs/heads/myco')
    .split('\n')
    .filter(Boolean);
  if (
    !isDeepStrictEqual(
      branches,
      failed.flatMap(({ branch }) => branch ?? []),
    )
  )
    yield `The branches are ${branches.join(', ')}.`;
  const { sessionFolder, sshd } = round;
  const remote = sshd
    ? HOSTS.map((name) => join(sshd.home, 'myco-worktrees', `remote-${name}-${basename(sessionFolder)}`))
    : [];
  const parents = [join(sessionFolder, 'work'), ...remote].map((folder) => join(folder, 'trees'));
  const left = parents.flatMap((parent) =>
    existsSync(parent) ? readdirSync(parent).map((name) => join(parent, name)) : [],
  );
  if (left.length > 0) yield `Worktrees are left: ${left.join(', ')}.`;
}
