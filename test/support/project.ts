import { execFileSync } from 'node:child_process';
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, onTestFinished, vi } from 'vitest';
import { findSession, type Result, type SessionEvent, type Tree } from '../../src/index.ts';
import { runCli, spawnCli, type Ended } from './cli.ts';
import { Marked } from './marks.ts';
import { startModelServer, type ModelServer, type ModelServerOptions, type Protocol } from './model-server/index.ts';
import { follow, type Script } from './replies.ts';
import { scratch, writeFiles, type Files } from './scratch.ts';

export { MYCO, type Ended } from './cli.ts';
export const KEY = 'sk-test-4f9c1e7a2b6d8035';

const MODELS = { messages: 'claude-sonnet-5-6', responses: 'gpt-6.2-sol', chat: 'coder' };
export const PROTOCOLS = Object.keys(MODELS) as Protocol[];

/** One script, since to start a process from a test's large process costs more than any of these commands. */
const FIRST_COMMIT = `
git init --quiet --initial-branch=main
printf '[user]\\n\\tname = Test\\n\\temail = test@myco.invalid\\n' >> .git/config
git add .
git -c maintenance.auto=false commit --quiet --no-verify --allow-empty -m 'Work of the user'`;

export interface ProjectOptions {
  /** The files of the first commit. */
  files?: Files;
  /** The text of `plan.md`, which is not committed. */
  plan?: string;
  script?: Script;
  server?: Partial<ModelServerOptions>;
  protocol?: Protocol;
  /** TOML that is added to the user's config. */
  config?: string;
  /** The `[sandbox]` table. By default it only makes `$OUT` writable, so that commands can leave files for the test. */
  sandbox?: string;
  git?: boolean;
  /** Whether the test means the server to turn a request away. */
  provokesRejection?: boolean;
}

export interface Launch {
  env?: NodeJS.ProcessEnv;
  cwd?: string;
  stdin?: string;
}

/** A user's project, home folder and model service, with the built CLI to run in it. */
export class Project {
  readonly dir: string;
  readonly home: string;
  readonly env: NodeJS.ProcessEnv;

  private constructor(
    /** A folder around the project, in which commands can leave files for the test. They have it in `$OUT`. */
    readonly out: string,
    readonly server: ModelServer,
  ) {
    this.dir = join(out, 'my project');
    this.home = join(out, 'home');
    const PATH = `${dirname(process.execPath)}:${process.env.PATH}`;
    this.env = { PATH, HOME: out, TMPDIR: out, OUT: out, MYCO_HOME: this.home, LAB_KEY: KEY, GIT_CONFIG_NOSYSTEM: '1' };
  }

  static async create(options: ProjectOptions = {}): Promise<Project> {
    const { protocol = 'messages', git = true } = options;
    const server = await startModelServer({ respond: follow(options.script ?? {}), apiKey: KEY, ...options.server });
    const project = new Project(scratch(), server);
    onTestFinished(async () => {
      await server.close();
      if (!options.provokesRejection && server.rejections.length > 0) throw new Error(server.rejections.join('\n'));
    });

    const provider = `[providers.lab]\nprotocol = "${protocol}"\nbase_url = "${server.url}"\napi_key_env = "LAB_KEY"`;
    const sandbox = options.sandbox ?? `writable = [${JSON.stringify(project.out)}]`;
    writeFiles(project.home, {
      'config.toml': `model = "lab/${MODELS[protocol]}"\n${options.config ?? ''}\n[sandbox]\n${sandbox}\n${provider}\n`,
    });
    project.write({ 'README.md': 'A project.\n', ...options.files });
    if (git) {
      execFileSync('sh', ['-ec', FIRST_COMMIT], { cwd: project.dir, env: project.env, stdio: 'pipe' });
    }
    if (options.plan) project.write({ 'plan.md': options.plan });
    return project;
  }

  /** Starts a command in a new process, which the test can signal or kill. */
  start(args: string[], { env, cwd = this.dir, stdin }: Launch = {}) {
    return spawnCli({ args, cwd, env: { ...this.env, ...env }, stdin });
  }

  /** Starts a command in a process that is reused, which takes about half the CPU of `start`. */
  runInBackground(args: string[], { env, cwd = this.dir, stdin }: Launch = {}) {
    return runCli({ args, cwd, env: { ...this.env, ...env }, stdin });
  }

  run(args: string[], launch?: Launch): Promise<Ended> {
    return this.runInBackground(args, launch).ended;
  }

  /** Runs `plan.md` with `--json`. */
  async orchestrate(...flags: string[]) {
    return parseRun(await this.run(['orchestrate', 'plan.md', '--json', ...flags]));
  }

  async prompt(prompt = 'Go.', ...flags: string[]) {
    return parseRun(await this.run(['-p', prompt, '--json', ...flags]));
  }

  async resume(...flags: string[]) {
    return parseRun(await this.run(['resume', '--json', ...flags]));
  }

  /** Starts a command, and kills it with no warning once `moment` has come. */
  async kill(args: string[], moment: () => Promise<unknown>): Promise<void> {
    const { child, ended } = this.start(args);
    await moment();
    child.kill('SIGKILL');
    await ended;
  }

  async tree(...flags: string[]): Promise<Tree> {
    const { stdout, stderr } = await this.run(['tree', '--json', ...flags]);
    expect(stderr).toBe('');
    return JSON.parse(stdout) as Tree;
  }

  /** Resolves with the tree once each of these agents is in its state. */
  reaches(states: Record<string, string>): Promise<Tree> {
    const look = async () => {
      // The tree of a fleet's run needs the host program, which only the built CLI can start.
      const tree = await (this.env.TEMPORAL_ADDRESS
        ? this.tree()
        : (await findSession({ cwd: this.dir, env: this.env })).tree());
      expect(Object.fromEntries(tree.agents.map(({ path, state }) => [path, state]))).toMatchObject(states);
      return tree;
    };
    return vi.waitFor(look, { timeout: 60_000, interval: this.env.TEMPORAL_ADDRESS ? 1000 : 100 });
  }

  /** Runs a command that must succeed, and resolves with what it printed. */
  async command(...args: string[]): Promise<string> {
    const { code, stdout, stderr } = await this.run(args);
    expect(code, stderr).toBe(0);
    return stdout;
  }

  /** A past or future request of one agent, counting from 0. */
  request(agent: string, index: number) {
    return this.server.seen((request) => request.agent === agent && request.index === index);
  }

  /** The requests of one agent. */
  requests(agent: string) {
    return this.server.requests.filter((request) => request.agent === agent);
  }

  git(...args: string[]): string {
    return execFileSync('git', args, { cwd: this.dir, env: this.env, encoding: 'utf8', stdio: 'pipe' }).trimEnd();
  }

  commit(files: Files, message = 'Work of the user'): void {
    this.write(files);
    this.git('add', '--', ...(Object.keys(files).length > 0 ? Object.keys(files) : ['.']));
    this.git('commit', '--quiet', '--no-verify', '--allow-empty', '-m', message);
  }

  branches(): string[] {
    return this.git('for-each-ref', '--format=%(refname:short)', 'refs/heads').split('\n');
  }

  /** The tasks that `ref` has marks for, oldest first. */
  merged(ref = 'HEAD'): string[] {
    return this.git('log', '--topo-order', '--reverse', '--format=%(trailers:key=Myco-Task,valueonly)', ref)
      .split('\n')
      .filter(Boolean);
  }

  write(files: Files): void {
    writeFiles(this.dir, files);
  }

  read(name: string): string {
    return readFileSync(join(this.dir, name), 'utf8');
  }

  has(name: string): boolean {
    return existsSync(join(this.dir, name));
  }

  /** What a command wrote to `$OUT/name`. */
  sign(name: string): string {
    return readFileSync(join(this.out, name), 'utf8');
  }

  /** The command that has run `mark(name)`, once one has. */
  marked(name: string): Promise<Marked> {
    return Marked.by(join(this.out, name));
  }

  sessions(): string[] {
    const folder = join(this.home, 'sessions');
    return existsSync(folder) ? readdirSync(folder).map((id) => join(folder, id)) : [];
  }
}

export function parseRun(ended: Ended) {
  const lines = ended.stdout
    .trimEnd()
    .split('\n')
    .map((line) => JSON.parse(line) as unknown);
  const result = lines.at(-1) as Result;
  expect(result.type, ended.stderr).toBe('result');
  return {
    ...ended,
    result,
    events: lines.slice(0, -1) as SessionEvent[],
    task: (id: string) => result.tasks.find((task) => task.id === id)!,
    statuses: Object.fromEntries(result.tasks.map(({ id, status }) => [id, status])),
  };
}

/** A plan from its lines, with `verify` as its gate. */
export function plan(verify: string, ...lines: string[]): string {
  return `---\nverify: ${JSON.stringify(verify)}\n---\n${lines.join('\n')}\n`;
}

/** A shell command that ends once `$OUT/name` exists. */
export function until(name: string): string {
  return `until [ -e "$OUT/${name}" ]; do sleep 0.05; done`;
}
