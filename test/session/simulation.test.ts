import { cpSync, existsSync, readFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { expect, test } from 'vitest';
import { textOf } from '../../src/core/messages.ts';
import type { Run, SessionOptions } from '../../src/index.ts';
import type { RecordOf, RolloutRecord } from '../../src/rollout/records.ts';
import { rolloutFile } from '../../src/rollout/replay.ts';
import { findSession, resumeSession, startPrompt } from '../support/library.ts';
import type { Reply, SeenRequest } from '../support/model-server/index.ts';
import { Project } from '../support/project.ts';
import { seeded } from '../support/random.ts';
import { isInShare } from '../support/share.ts';
import { bash, calls, says, send, spawn, wait } from '../support/replies.ts';
import { recordsIn } from '../support/rollout.ts';
import { scratch, writeFiles } from '../support/scratch.ts';

const SEED = Number(process.env.SEED ?? 1);
const CONFIG = '[approvals]\nask = ["bash"]\nallowed_commands = ["./mark free"]\nunattended = "wait"';

/** What each agent of a small tree does, turn by turn. Woken after that, it only answers. */
function scenario(random: () => number): Record<string, Reply[]> {
  const shuffled = <T>(items: T[]) =>
    items
      .map((item) => [random(), item] as const)
      .sort(([a], [b]) => a - b)
      .map(([, item]) => item);
  const mark = (kind: string, name: string) => bash(`./mark ${kind} ${name}`);
  const letters = (from: string, to: string) => [1, 2].map((number) => send(to, `Letter ${number} from ${from}.`));
  const cut: Reply = { text: 'Half a', stop: 'length' };
  return {
    '/': [calls(spawn('a'), spawn('b'), ...letters('/', '/b'), mark('free', 'root')), calls(wait())],
    '/a': shuffled([calls(spawn('x', { fork: random() < 0.5 })), calls(mark('allowed', 'a'), mark('free', 'a'))]),
    '/a/x': shuffled([calls(...letters('/a/x', '/a')), calls(mark('denied', 'x'))]),
    '/b': shuffled([calls(...letters('/b', '/')), cut]),
  };
}

test(`a run that is cut at any record resumes, and keeps the crash contract (seed ${SEED})`, async () => {
  const steps = scenario(seeded(SEED));
  /** A fork starts with its parent's turns, so an agent's own are counted from its assignment. */
  const firstTurns = new Map<string, number>();
  const respond = ({ agent, turn }: SeenRequest): Reply => {
    firstTurns.set(agent, firstTurns.get(agent) ?? turn);
    return steps[agent]?.[turn - firstTurns.get(agent)!] ?? says('That is all.');
  };
  const project = await Project.create({
    config: CONFIG,
    // Each cut has a home of its own, in which its commands leave their marks. A sandbox hides that folder.
    sandbox: 'mode = "off"',
    server: { respond },
    files: { mark: '#!/bin/sh\necho "$1 $2" >> "$MYCO_HOME/marks"\n' },
  });

  /** Runs to the end, with a user who answers every request for approval. */
  async function attend(home: string, start: (options: SessionOptions) => Promise<Run>) {
    const place = { cwd: project.dir, env: { ...project.env, MYCO_HOME: home } };
    const answers: Promise<unknown>[] = [];
    const answer = ({ id, action }: { id: string; action: string }) =>
      answers.push(findSession(place).then((session) => session.answer({ id, allowed: !action.includes('denied') })));
    const asked = project.server.requests.length;
    const run = await start({
      ...place,
      budget: 100,
      onEvent: (event) => event.type === 'approval.requested' && answer(event),
    });
    run.tree().approvals.forEach(answer);
    const result = await run.result;
    await Promise.all(answers);
    const marks = existsSync(join(home, 'marks')) ? readFileSync(join(home, 'marks'), 'utf8').trim().split('\n') : [];
    return { result, marks, records: await recordsIn(run.folder), requests: project.server.requests.slice(asked) };
  }

  const whole = await attend(project.home, (options) => startPrompt({ ...options, prompt: 'Go.' }));
  const [folder = ''] = project.sessions();
  const lines = readFileSync(rolloutFile(folder), 'utf8').split(/(?<=\n)/);
  expect(whole.marks.toSorted()).toEqual(['allowed a', 'free a', 'free root']);
  expect(lines.length).toBeGreaterThan(100);

  const prompted = whole.records.findIndex(({ type }) => type === 'mail') + 1;
  for (let cut = 1; cut < lines.length; cut++) {
    if (!isInShare(cut)) continue;
    const home = scratch();
    cpSync(join(project.home, 'config.toml'), join(home, 'config.toml'));
    // Every other cut also tears the record that comes next.
    const torn = cut % 2 === 0 ? lines[cut]!.slice(0, 20) : '';
    writeFiles(home, { [`sessions/${basename(folder)}/rollout.jsonl`]: lines.slice(0, cut).join('') + torn });
    if (cut < prompted) {
      await expect(attend(home, resumeSession)).rejects.toThrow('before its prompt is on record');
      continue;
    }

    const { result, marks, records, requests } = await attend(home, resumeSession);
    const before = whole.records.slice(0, cut);
    const at = `after record ${cut}, ${before.at(-1)?.type}`;
    expect([result.status, project.server.rejections], at).toEqual(['done', []]);
    expect(records.slice(0, cut), at).toEqual(before);

    // A reply on record is not asked for again.
    for (const { agent, turn } of requests) {
      const replies = only(before, 'reply').filter((reply) => reply.agent === agent).length;
      expect(turn, `${agent} ${at}`).toBeGreaterThanOrEqual(firstTurns.get(agent)! + replies);
    }
    // A command runs now only if it had not begun before.
    const begun = only(before, 'tool.intent').map(({ action }) => action.replace('./mark ', ''));
    expect(marks.toSorted(), at).toEqual(whole.marks.filter((name) => !begun.includes(name)).toSorted());
    expect(faultsIn(records), at).toEqual([]);
    expect(result.denials, at).toMatchObject([{ action: './mark denied x', by: 'user' }]);
    expect(result.budget!.chargedUsd, at).toBeGreaterThan(result.usage.costUsd! - 1e-9);
  }
}, 600_000);

function only<Type extends RolloutRecord['type']>(records: RolloutRecord[], type: Type) {
  return records.filter((record): record is RecordOf<Type> => record.type === type);
}

/** All that must happen exactly once in a finished run, and did not. */
function faultsIn(records: RolloutRecord[]): string[] {
  const faults: string[] = [];
  const once = (what: string, found: unknown[]) => found.length === 1 || faults.push(`${what}: ${found.length} times`);
  const [mail, prompts] = [only(records, 'mail'), only(records, 'prompt')];

  for (const { id } of only(records, 'reply').flatMap(({ parts }) => parts.filter((part) => part.type === 'call'))) {
    once(
      `the result of ${id}`,
      only(records, 'tool.result').filter(({ callId }) => callId === id),
    );
    const intents = only(records, 'tool.intent').filter(({ callId }) => callId === id);
    if (intents.length > 0) once(`the intent of ${id}`, intents);
    const asked = only(records, 'approval.requested').filter(({ callId }) => callId === id);
    if (asked.length > 0) once(`the request to approve ${id}`, asked);
  }
  for (const { id } of only(records, 'approval.requested'))
    once(
      `the answer to request ${id}`,
      only(records, 'approval.decided').filter((decision) => decision.id === id),
    );
  for (const { seq } of mail)
    once(
      `the reading of mail ${seq}`,
      prompts.filter((prompt) => prompt.mail.includes(seq)),
    );

  for (const [from, to] of [
    ['/', '/b'],
    ['/b', '/'],
    ['/a/x', '/a'],
  ]) {
    const read = prompts
      .filter(({ agent }) => agent === to)
      .map(({ content }) => textOf(content))
      .join('');
    const numbers = [...read.matchAll(new RegExp(`Letter (\\d) from ${from}\\.`, 'g'))].map(([, number]) => number);
    if (numbers.join() !== '1,2') faults.push(`${to} read letters ${numbers.join()} from ${from}`);
  }
  for (const child of ['/a', '/b', '/a/x']) {
    once(
      `the assignment of ${child}`,
      mail.filter(({ to, kind }) => to === child && kind === 'assignment'),
    );
    const ends = only(records, 'agent.ended').filter(
      ({ agent, outcome }) => agent === child && outcome.status === 'done',
    );
    const told = mail.filter(({ from, kind }) => from === child && kind === 'outcome');
    if (ends.length === 0 || ends.length !== told.length)
      faults.push(`${child} ended ${ends.length} times, and told ${told.length}`);
  }
  return faults;
}
