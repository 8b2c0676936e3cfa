import { execFile, execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { copyFileSync, existsSync, mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { basename, join, resolve } from 'node:path';
import { createInterface } from 'node:readline';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Result, SessionEvent } from '../../src/index.ts';
import { TestAgent } from '../support/acp-agent/index.ts';
import { startModelServer, type ModelServer } from '../support/model-server/index.ts';
import { processesWith, type Process } from '../support/process-table.ts';
import { Sshd } from '../support/sshd.ts';
import { AGENT_SCRIPT, CONFIG, EXTERNAL, FILES, Model, plansOf } from './scenario.ts';

export const MYCO = resolve('dist/myco.js');
const LONGEST_PAUSE_MS = 1600;
const CLEAN_UP_MS = 5000;
const HANG_MS = 120_000;
/** The most faults of a kind in one myco process. More would pass its restart limits, and it would be right to fail. */
const MOST_IN_ONE_PROCESS: Partial<Record<Fault, number>> = { shard: 2, host: 2, 'remote host': 1, agent: 1 };
const FATAL: Fault[] = ['myco', 'myco and host', 'SIGTERM'];
const LEASE_SECONDS = 15;
export const HOSTS = ['a', 'b'];

export const FAULTS = ['myco', 'myco and host', 'SIGTERM', 'host', 'shard', 'link', 'remote host', 'agent'] as const;
export type Fault = (typeof FAULTS)[number];

/** One plan in one repository, killed and resumed until it ends. It keeps all that can be seen of that from outside. */
export class Round {
  readonly model = new Model();
  readonly faults: Fault[] = [];
  readonly violations: string[] = [];
  /** What myco acknowledged: each event that it printed, and each steer that it confirmed. */
  readonly events: SessionEvent[] = [];
  readonly steers: { agent: string; text: string }[] = [];
  readonly repository: string;
  readonly agent: TestAgent;
  server!: ModelServer;
  /** The SSH server of both hosts, if the plan runs on them. */
  sshd: Sshd | undefined;
  readonly #env: NodeJS.ProcessEnv;
  readonly #userCommands: Promise<unknown>[] = [];

  constructor(
    readonly folder: string,
    private readonly random: () => number,
    preloads: string[],
    private readonly isRemote: boolean,
  ) {
    this.repository = join(folder, 'project');
    this.agent = new TestAgent(join(folder, 'agent'), AGENT_SCRIPT);
    // The external agent loads them too, and its sandbox hides a checkout that is in /tmp.
    const copyOf = (file: string): string => join(folder, basename(file));
    for (const file of preloads) copyFileSync(file, copyOf(file));
    const NODE_OPTIONS = preloads.map((file) => `--require ${JSON.stringify(copyOf(file))}`).join(' ');
    this.#env = { PATH: process.env.PATH, HOME: folder, OUT: folder, GIT_CONFIG_NOSYSTEM: '1', NODE_OPTIONS };
  }

  get sessionFolder(): string {
    return join(this.folder, '.myco', 'sessions', this.#sessionId() ?? '');
  }

  git(...args: string[]): string {
    return execFileSync('git', args, { cwd: this.repository, env: this.#env, encoding: 'utf8' }).trim();
  }

  /** Injects up to `mostFaults` faults, and resolves with the result of the run that is left to finish. */
  async play(mostFaults: number): Promise<Result | undefined> {
    await this.#setUp();
    try {
      for (;;) {
        const { result, wasKilled } = await this.#runMyco(mostFaults);
        if (this.violations.length === 0 && wasKilled && result?.resumable !== false) continue;
        await this.#awaitNone(() => this.sshd?.processes() ?? [], LEASE_SECONDS * 1000 + CLEAN_UP_MS, 'its lease');
        return result;
      }
    } finally {
      await this.server.close();
      await this.sshd?.close();
      for (const { pid } of this.#processes()) kill(pid);
    }
  }

  async #setUp(): Promise<void> {
    this.server = await startModelServer({ respond: (request) => this.model.respond(request) });
    const provider = `[providers.lab]\nprotocol = "messages"\nbase_url = "${this.server.url}"`;
    for (const folder of ['.myco', '.ssh', 'project']) mkdirSync(join(this.folder, folder), { recursive: true });
    const sshd = this.isRemote ? await Sshd.start(join(this.folder, 'sshd'), { OUT: this.folder }) : undefined;
    this.sshd = sshd;
    writeFileSync(join(this.folder, '.ssh', 'config'), HOSTS.map((name) => sshd?.entry(name)).join(''));
    const hosts = HOSTS.map((name) => `[hosts.${name}]\nslots = 2\nlease_seconds = ${LEASE_SECONDS}`).join('\n');
    const sandbox = `[sandbox]\nwritable = ["${this.folder}"]`;
    writeFileSync(
      join(this.folder, '.myco', 'config.toml'),
      `model = "lab/claude-sonnet-5-6"\n${CONFIG}\n${provider}\n${hosts}\n${sandbox}\n${this.agent.table('mine')}`,
    );
    writeFileSync(join(this.folder, '.gitconfig'), '[user]\nname = Chaos\nemail = chaos@myco.invalid\n');
    for (const [name, text] of Object.entries({ ...FILES, ...plansOf(this.random) }))
      writeFileSync(join(this.repository, name), text);
    this.git('init', '--quiet', '--initial-branch=main');
    this.git('add', '--all');
    this.git('commit', '--quiet', '--message=Start');
  }

  /** One myco process, from its start to its end or its death. */
  async #runMyco(mostFaults: number): Promise<{ result?: Result; wasKilled: boolean }> {
    const session = this.#sessionId();
    const hosts = this.isRemote ? ['--hosts', HOSTS.join(',')] : [];
    const command = session ? ['resume', session] : ['orchestrate', 'plan.md', '--budget', '1000', ...hosts];
    const [leftOver, eventsBefore] = [this.#processes(), this.events.length];
    const myco = spawn(process.execPath, [MYCO, ...command, '--json'], { cwd: this.repository, env: this.#env });
    const over = new AbortController();
    const closed = once(myco, 'close').then(() => over.abort());
    let stderr = '';
    let result = undefined as Result | undefined;
    myco.stderr.on('data', (chunk: Buffer) => (stderr += chunk.toString()));
    createInterface({ input: myco.stdout }).on('line', (line) => {
      const event = parsed(line);
      if (event?.type === 'result') result = event;
      else if (event && 'seq' in event) this.#onEvent(event);
      if (event?.type !== 'session.resumed') return;
      const alive = this.#processes().filter(({ pid }) => leftOver.some((old) => old.pid === pid));
      for (const { command: name } of alive) this.violations.push(`A process outlived the resume: ${name}`);
    });
    createInterface({ input: myco.stderr }).on(
      'line',
      (line) => line.includes('needs approval') && this.#runAsUser(['approve', '--all']),
    );

    const injected: Fault[] = [];
    const wait = (ms: number) => sleep(ms, true, { signal: over.signal }).catch(() => false);
    const isFatal = (fault: Fault) => FATAL.includes(fault);
    while (
      !injected.some(isFatal) &&
      this.faults.length < mostFaults &&
      (await wait(this.random() * LONGEST_PAUSE_MS))
    ) {
      // An external agent lives only briefly, so it gets more than its share of the kills while it does.
      const isAgentsTurn = this.agent.processes().length > 0 && this.random() < 0.5;
      const fault = isAgentsTurn ? 'agent' : FAULTS[Math.floor(this.random() * FAULTS.length)]!;
      const isAllowed = injected.filter((other) => other === fault).length < (MOST_IN_ONE_PROCESS[fault] ?? Infinity);
      if (!isAllowed || !(await this.#inject(fault, myco.pid!))) continue;
      injected.push(fault);
      this.faults.push(fault);
    }
    if (await wait(HANG_MS)) {
      this.violations.push(`myco hung after ${injected.join(', ') || 'no fault'}.`);
      myco.kill('SIGKILL');
    }
    await closed;
    await Promise.all(this.#userCommands.splice(0));
    // If its host was killed too, and not yet replaced, nothing is left to end its commands until the resume.
    const hostsReplaced = this.events
      .slice(eventsBefore)
      .filter((event) => event.type === 'host.restarted' && event.host === 'local').length;
    const diedTogether =
      injected.includes('myco and host') ||
      (injected.includes('myco') && injected.filter((fault) => fault === 'host').length > hostsReplaced);
    // The resume ends the processes that an earlier myco left, but may have been killed before it got that far.
    const hasResumed = this.events.slice(eventsBefore).some(({ type }) => type === 'session.resumed');
    if (!diedTogether && (hasResumed || leftOver.length === 0))
      await this.#awaitNone(() => this.#processes(), CLEAN_UP_MS, 'its session');
    if (!result && !injected.some(isFatal)) this.violations.push(`myco ended with no result: ${stderr}`);
    if (result?.resumable && !injected.includes('SIGTERM'))
      this.violations.push(`myco stopped: ${JSON.stringify(result.error)}`);
    return { result, wasKilled: injected.some(isFatal) };
  }

  /** Injects one fault, and resolves with whether its target was there. */
  async #inject(fault: Fault, myco: number): Promise<boolean> {
    const host = this.#processes().find(({ parent }) => parent === myco)?.pid;
    if (fault === 'link') return this.sshd?.relay.cut() ?? false;
    if (fault === 'remote host') {
      const remote = this.sshd?.processes().find(({ command }) => command === 'myco host');
      return remote !== undefined && kill(remote.pid);
    }
    if (fault === 'agent') {
      const agent = this.agent.processes().find(({ command }) => /^\S+ \S+agent\.mjs /.test(command));
      return agent !== undefined && kill(agent.pid);
    }
    if (fault === 'host') return host !== undefined && kill(host);
    if (fault === 'myco and host') return host !== undefined && [kill(myco), kill(host)].includes(true);
    if (fault !== 'shard') return kill(myco, fault === 'SIGTERM' ? fault : 'SIGKILL');
    // A shard that sees this file removes it, and dies.
    const cue = join(this.folder, 'fault');
    writeFileSync(cue, this.random() < 0.5 ? 'exits' : 'throws');
    await sleep(100);
    const wasTaken = !existsSync(cue);
    rmSync(cue, { force: true });
    return wasTaken;
  }

  #onEvent(event: SessionEvent): void {
    this.events.push(event);
    const steered = ['plain', 'breaks', ...EXTERNAL];
    if (event.type !== 'reply' || !steered.includes(event.agent.slice(1)) || this.random() > 0.3) return;
    const steer = { agent: event.agent, text: `Steer ${event.seq}.` };
    this.#runAsUser(['steer', steer.agent, steer.text], () => this.steers.push(steer));
  }

  /** Runs a command as the user would from another terminal. It fails if the session is killed under it. */
  #runAsUser(words: string[], onSuccess?: () => void): void {
    const env = { ...this.#env, OUT: join(this.folder, 'user-command') };
    this.#userCommands.push(
      new Promise((done) =>
        execFile(process.execPath, [MYCO, ...words], { cwd: this.repository, env }, (error) =>
          done(error ?? onSuccess?.()),
        ),
      ),
    );
  }

  async #awaitNone(look: () => Process[], ms: number, limit: string): Promise<void> {
    const deadline = Date.now() + ms;
    while (look().length > 0 && Date.now() < deadline) await sleep(20);
    for (const { command } of look()) this.violations.push(`A process outlived ${limit}: ${command}`);
  }

  /** The round's processes on the local host, without those started over SSH. */
  #processes(): Process[] {
    const local = new Set(processesWith('HOME', this.folder).map(({ pid }) => pid));
    return processesWith('OUT', this.folder).filter(({ pid }) => local.has(pid));
  }

  /** A session that was killed before it printed anything has promised nothing, and the plan is started again. */
  #sessionId(): string | undefined {
    return this.events.find((event) => event.type === 'session')?.id;
  }
}

/** Parses a line of myco's output. Undefined if a kill has cut the line short. */
export function parsed(line: string): SessionEvent | Result | { type: 'error' } | undefined {
  try {
    return JSON.parse(line);
  } catch {
    return undefined;
  }
}

export function kill(pid: number, signal: NodeJS.Signals = 'SIGKILL'): boolean {
  try {
    return process.kill(pid, signal);
  } catch {
    return false;
  }
}
