import { execFileSync, spawn, type ChildProcess } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import type { Result } from '../../src/index.ts';
import { kill, MYCO, parsed } from '../chaos/round.ts';
import { startModelServer, type ModelServer } from '../support/model-server/index.ts';
import { processesWith } from '../support/process-table.ts';
import { planOf, tasksOf, type Task } from './scenario.ts';
import { MODELS } from './workers.ts';
import { PATIENCE_SECONDS, World } from './world.ts';

export const PROTECTIONS = ['waiting', 'escalation', 'strictness', 'budgets'] as const;
export type Protection = (typeof PROTECTIONS)[number];

/** Every reply has the same usage and price, so the provider's bill is known without asking myco. */
const USAGE = { input: 1000, output: 200 };
const PRICE = { input: 1, output: 5 };
const USD_A_REPLY = (USAGE.input * PRICE.input + USAGE.output * PRICE.output) / 1e6;
const PAUSED = 3;
const SILENCE_MS = 60_000;

/** One plan in one repository, run through its faults and resumed until it ends. */
export class Night {
  readonly tasks: Task[];
  readonly world: World;
  readonly repository: string;
  /** The folder in which the gate leaves a sign of each time that it has flaked. */
  readonly signs: string;
  readonly budgetUsd: number;
  readonly violations: string[] = [];
  /** All that myco printed, and when each fault began and ended. */
  readonly log: string[] = [];
  /** What the provider has billed, by agent. */
  readonly bills = new Map<string, number>();
  pauses = 0;
  server!: ModelServer;
  /** The latest process. Undefined once the night is over. */
  myco: ChildProcess | undefined;
  readonly #env: NodeJS.ProcessEnv;

  constructor(
    readonly folder: string,
    size: number,
    random: () => number,
    private readonly without: Protection | undefined,
  ) {
    this.tasks = tasksOf(size, random);
    this.world = new World(this, random);
    this.repository = join(folder, 'project');
    this.signs = join(folder, 'signs');
    // The first dollar is for the reservations of requests that a kill cuts off, which stay charged.
    this.budgetUsd = 1 + size / 50;
    this.#env = { PATH: process.env.PATH, HOME: folder, OUT: this.signs, GIT_CONFIG_NOSYSTEM: '1' };
  }

  get billUsd(): number {
    return [...this.bills.values()].reduce((sum, usd) => sum + usd, 0);
  }

  /** Resolves with the result of the run that ends the plan, or with nothing if a violation came first. */
  async play(): Promise<Result | undefined> {
    await this.#setUp();
    try {
      let command = ['orchestrate', 'plan.md', '--budget', this.budgetUsd.toFixed(2)];
      for (; this.violations.length === 0; command = ['resume']) {
        const result = await this.#runMyco(command);
        if (result) return result;
        if (this.violations.length === 0) await this.world.calm();
      }
      return undefined;
    } finally {
      this.myco = undefined;
      await this.world.calm();
      await this.server.close();
      for (const { pid } of processesWith('OUT', this.signs)) kill(pid);
    }
  }

  git(...args: string[]): string {
    return this.#run('git', args);
  }

  report(...flags: string[]): string {
    return this.#run(process.execPath, [MYCO, 'report', ...flags]);
  }

  note(text: string): void {
    this.log.push(`# ${Date.now()} ${text}`);
  }

  savePlan(version: 'first' | 'unparsable' | 'edited'): void {
    const settings = [
      ...(this.without === 'escalation' ? [] : [`escalate: lab/${MODELS.stronger}`]),
      ...(this.without === 'strictness' ? [] : ['strict: true']),
      ...(version === 'unparsable' ? ['setup: [unclosed'] : []),
    ];
    writeFileSync(
      join(this.repository, 'plan.md'),
      planOf(this.tasks, settings, version === 'edited' ? version : 'first', this.without !== 'budgets'),
    );
  }

  #run(program: string, args: string[]): string {
    const options = { cwd: this.repository, env: this.#env, maxBuffer: Infinity };
    return execFileSync(program, args, { ...options, encoding: 'utf8' }).trim();
  }

  async #setUp(): Promise<void> {
    this.server = await startModelServer({
      respond: async (request) => {
        const reply = await this.world.respond(request);
        if (!reply.http) this.bills.set(request.agent, (this.bills.get(request.agent) ?? 0) + USD_A_REPLY);
        return { ...reply, usage: USAGE };
      },
    });
    const outageMinutes = this.without === 'waiting' ? 0 : PATIENCE_SECONDS / 60;
    const price = `price = { input = ${PRICE.input}, output = ${PRICE.output} }`;
    const config = [
      `model = "lab/${MODELS.first}"`,
      `[providers.lab]\nprotocol = "messages"\nbase_url = "${this.server.url}"`,
      ...Object.values(MODELS).map((name) => `[models."lab/${name}"]\nmax_output_tokens = 2000\n${price}`),
      `[limits]\nconcurrency = 6\nrequest_retries = 1\noutage_minutes = ${outageMinutes}`,
      `[sandbox]\nwritable = ["${this.signs}"]`,
    ];
    for (const folder of [join(this.folder, '.myco'), this.repository, this.signs]) mkdirSync(folder);
    writeFileSync(join(this.folder, '.myco', 'config.toml'), config.join('\n'));
    writeFileSync(join(this.folder, '.gitconfig'), '[user]\nname = Night\nemail = night@myco.invalid\n');
    this.savePlan('first');
    this.git('init', '--quiet', '--initial-branch=main');
    this.git('add', '--all');
    this.git('commit', '--quiet', '--message=Start');
  }

  /** One myco process. Resolves with its result if it ended the plan. */
  async #runMyco(command: string[]): Promise<Result | undefined> {
    const myco = spawn(process.execPath, [MYCO, ...command, '--json'], { cwd: this.repository, env: this.#env });
    this.myco = myco;
    let result = undefined as Result | undefined;
    const watchdog = setTimeout(() => myco.kill('SIGKILL'), SILENCE_MS);
    for (const input of [myco.stdout, myco.stderr]) {
      createInterface({ input }).on('line', (line) => {
        watchdog.refresh();
        this.log.push(line);
        const event = parsed(line);
        if (event?.type === 'result') result = event;
      });
    }
    // The fault is read at the exit, since it may be over by the time that the last of the output has come.
    const exited = once(myco, 'exit').then(() => this.world.current);
    const [code] = (await once(myco, 'close')) as [number | null];
    const fault = await exited;
    clearTimeout(watchdog);

    if (result && !result.resumable) return result;
    if (code === PAUSED && fault?.startsWith('long')) this.pauses++;
    else if (code !== null || fault !== 'kill') {
      const how = code === null ? 'hung' : `exited with ${code}`;
      this.violations.push(`myco ${how} during ${fault ?? 'no fault'}: ${result?.error?.message ?? this.log.at(-1)}`);
    }
    return undefined;
  }
}
