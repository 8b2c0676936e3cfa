import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import type { AgentPort, AgentSpec } from '../../src/actors/agent-port-contract.ts';
import { loadConfig } from '../../src/config/config.ts';
import { locate } from '../../src/config/locations.ts';
import { modellessRole } from '../../src/context/roles.ts';
import { failure, MycoError } from '../../src/core/errors.ts';
import { text, textOf } from '../../src/core/messages.ts';
import { endedBy, type Outcome } from '../../src/core/outcome.ts';
import { NO_USAGE } from '../../src/core/usage.ts';
import { Slots } from '../../src/limits/slots.ts';
import { Mailboxes } from '../../src/mailbox/mailboxes.ts';
import { resolveModel } from '../../src/models/resolve.ts';
import type { AgentEntry } from '../../src/rollout/records.ts';
import { Approvals } from '../../src/supervisor/approvals.ts';
import { MailRouter } from '../../src/supervisor/mail-router.ts';
import { Supervisor } from '../../src/supervisor/supervisor.ts';
import type { DraftDelta } from '../../src/supervisor/run-and-restart.ts';
import { Shards } from '../../src/workers/builtin/shards.ts';
import type { WorkerBackend, WorkerPort, WorkerSpec } from '../../src/workers/worker.ts';
import { REPOSITORY } from '../support/build.ts';
import { startModelServer } from '../support/model-server/index.ts';
import { openRollout, recordsIn } from '../support/rollout.ts';
import { scratch } from '../support/scratch.ts';

const ignore = async () => undefined;
const done = (summary: string): Outcome => ({ status: 'done', summary, reported: true });
const wordsOf = (entries: AgentEntry[]) =>
  entries.map((entry) => (entry.type === 'prompt' ? textOf(entry.content) : '')).join('');

/** A real supervisor with no hosts and no models, whose agents all have workers of one kind. */
async function supervise(backend: WorkerBackend) {
  const { folder, rollout } = await openRollout([]);
  const config = loadConfig(locate(scratch(), { MYCO_HOME: scratch() }), {}, {});
  const approvals = new Approvals(rollout, config.settings.approvals, true);
  const onFault = vi.fn();
  const supervisor = new Supervisor({
    rollout,
    mailboxes: new Mailboxes(rollout, 10),
    approvals,
    hostTools: { onMail: undefined, jobsOf: () => new Map(), stop: ignore, release: ignore },
    hooks: { mayRunAfterReply: false, agentEnds: ignore },
    limits: config.settings.limits,
    slots: new Slots(8),
    jobSeconds: 30,
    onFault,
  });
  supervisor.workers.addBackend(backend);
  const role = modellessRole('plan');
  supervisor.update(supervisor.register({ address: '/', role }), { workFolder: { folder: '/project' } });

  /** Starts an agent. `ended` resolves with its outcome. */
  function assign(address: string, words: string) {
    const agent = supervisor.register({ address, role, workerKind: backend.kind });
    void supervisor.deliver({ to: address, from: 'myco', kind: 'assignment', content: text(words) });
    const ended = () =>
      supervisor.registry.until(() => !agent.assignment).then(() => rollout.state.agent(address).outcome);
    return { agent, ended };
  }
  const records = () => rollout.synced().then(() => recordsIn(folder));
  return { supervisor, rollout, approvals, onFault, assign, records };
}

type Script = (run: {
  spec: WorkerSpec;
  port: WorkerPort;
  read: () => Promise<string>;
  signal: AbortSignal;
}) => Promise<Outcome>;

/** A kind of worker that is a function. */
function scripted(script: Script): WorkerBackend {
  return {
    kind: 'scripted',
    prepare: async () => ({
      thread: 0,
      start(spec, port) {
        const cancelled = new AbortController();
        const read = async () => wordsOf((await port.readMail({ finishing: false })).prompts);
        return {
          outcome: script({ spec, port, read, signal: cancelled.signal }),
          send: ({ type }) => (type === 'cancel' ? cancelled.abort() : undefined),
          peek: ignore,
          setStreaming: () => undefined,
        };
      },
    }),
  };
}

describe('a worker of another kind, with no model', () => {
  test('gets its assignment, is woken by mail, and its parent is mailed its outcome', async () => {
    const { supervisor, rollout, assign, records } = await supervise(
      scripted(async ({ spec, port, read }) => {
        const first = await read();
        if (spec.address === '/a/b' || spec.history.length > 0) return done(`Read: ${first}`);
        assign('/a/b', 'Help.');
        await port.awaitMail();
        return done(`In ${spec.workFolder.folder}: ${first} ${await read()}`);
      }),
    );
    const { agent, ended } = assign('/a', 'Count.');
    expect(await ended()).toEqual(done('In /project: Count. <mail from="/a/b" outcome="done">\nRead: Help.\n</mail>'));

    expect(await new MailRouter(supervisor, rollout).steer(agent, 'Again.', false)).toEqual(['/a']);
    expect(await ended()).toEqual(done('Read: <mail from="user">\nAgain.\n</mail>'));
    expect(await records()).toContainEqual(
      expect.objectContaining({ type: 'agent.spawned', agent: '/a', model: null }),
    );
  });

  test('asks for approval, and its usage is charged', async () => {
    const { rollout, approvals, assign } = await supervise(
      scripted(async ({ spec, port }) => {
        const usage = { ...NO_USAGE, costUsd: 0.25 };
        await port.record({ type: 'reply', agent: spec.address, model: 'other', parts: [], stop: 'complete', usage });
        return done(String(await port.approve({ tool: 'sh', input: {}, action: 'sudo ls', reason: 'it runs sudo' })));
      }),
    );
    const { ended } = assign('/a', 'List.');
    await expect.poll(() => rollout.state.pendingApprovals()).toHaveLength(1);
    await approvals.answer(undefined, false, 'Not here.');
    expect(await ended()).toEqual(done(expect.stringContaining('Their reason: Not here.')));
    expect(rollout.state.agent('/').chargedUsd).toBe(0.25);
  });

  test('is cancelled, and gives up its slot', async () => {
    const { supervisor, assign } = await supervise(
      scripted(async ({ signal }) => {
        await new Promise((resolve) => signal.addEventListener('abort', resolve));
        return endedBy(failure('Cancelled', 'Its own words.'));
      }),
    );
    const { agent, ended } = assign('/a', 'Wait.');
    await expect.poll(() => agent.runningWorker).toBeDefined();
    expect([...supervisor.slots.holders]).toEqual(['/a']);
    await supervisor.cancel(agent, new MycoError('Cancelled', 'Enough.'));
    expect(await ended()).toMatchObject({ status: 'cancelled', error: { message: 'Enough.' } });
    expect([...supervisor.slots.holders]).toEqual([]);
  });

  test('is restarted with its history after a crash, and the crashed worker can do nothing more', async () => {
    let crashedPort: WorkerPort | undefined;
    const { assign, records } = await supervise(
      scripted(async ({ spec, port, read }) => {
        if (spec.resumesFrom !== undefined) return done(`Resumed: ${wordsOf(spec.history.slice(spec.resumesFrom))}`);
        await read();
        crashedPort = port;
        throw new Error('It fell over.');
      }),
    );
    expect(await assign('/a', 'Count.').ended()).toEqual(done('Resumed: Count.'));
    await expect(crashedPort?.setState('act')).rejects.toThrow(/aborted/);
    expect((await records()).filter(({ type }) => type === 'agent.restarted')).toMatchObject([
      { reason: 'It fell over.' },
    ]);
  });
});

test('a shard streams a reply to every subscriber of its agent, and sends nothing while there is none', async () => {
  const REPLY = 'A reply that is long enough to arrive in several pieces.';
  let onRequest: () => unknown = ignore;
  const server = await startModelServer({ respond: async () => (await onRequest(), { text: REPLY }) });
  const shards = new Shards(pathToFileURL(join(REPOSITORY, 'dist', 'shard.js')).href, 60);
  onTestFinished(() => Promise.all([server.close(), shards.close()]).then(ignore));
  const config = loadConfig(locate(scratch(), { MYCO_HOME: scratch() }), { OLLAMA_BASE_URL: server.url }, {});
  const rest = {
    model: await resolveModel('ollama/coder', config, '/'),
    effort: 'low',
    prefix: { id: 'p', system: 'Be brief.', tools: [] },
    retryPolicy: { retries: 0, idleSeconds: 60 },
  };
  const senders: string[] = [];
  const { supervisor, assign, onFault } = await supervise({
    kind: 'shard',
    async prepare({ address }) {
      const { thread, start } = await shards.choose(address);
      const agentPort = (port: WorkerPort): Partial<AgentPort> => ({
        ...port,
        pushDraft: (delta) => (senders.push(address), port.pushDraft(delta)),
        admitRequest: async () => ({}),
        reportRequest: ignore,
      });
      return {
        thread,
        start: (spec, port) => start({ ...spec, ...rest } as unknown as AgentSpec, agentPort(port) as AgentPort),
      };
    },
  });
  const watch = (only?: string) => {
    const deltas: DraftDelta[] = [];
    const stop = supervisor.workers.watchDrafts((delta) => deltas.push(delta), only);
    return {
      stop,
      textOf: (agent: string) => deltas.flatMap((delta) => (delta.agent === agent ? delta.text : [])).join(''),
    };
  };

  const onlyB = watch('/b');
  await assign('/a', 'Go.').ended();
  expect(senders).toEqual([]);

  const stopBroken = supervisor.workers.watchDrafts(() => {
    throw new Error('A broken subscriber.');
  });
  const all = watch();
  await Promise.all([assign('/b', 'Go.').ended(), assign('/c', 'Go.').ended()]);
  expect([all.textOf('/b'), all.textOf('/c'), onlyB.textOf('/b'), onlyB.textOf('/c')]).toEqual([
    REPLY,
    REPLY,
    REPLY,
    '',
  ]);
  expect(onFault).toHaveBeenCalledWith(new Error('A broken subscriber.'));

  // A subscriber may leave, or join, while a request is under way.
  // The shard answers `peek` after it has heard of the change.
  const reachShard = (address: string) => supervisor.registry.get(address).runningWorker?.peek();
  stopBroken();
  onRequest = () => (all.stop(), reachShard('/d'));
  await assign('/d', 'Go.').ended();
  expect(senders).not.toContain('/d');
  let late: ReturnType<typeof watch> | undefined;
  onRequest = () => ((late = watch()), reachShard('/e'));
  await assign('/e', 'Go.').ended();
  expect(late?.textOf('/e')).toBe(REPLY);
});
