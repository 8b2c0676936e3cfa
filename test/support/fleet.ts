import { execFileSync } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { basename, join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { afterAll, expect, onTestFinished, vi, type TestContext } from 'vitest';
import { REPOSITORY } from './build.ts';
import { needs } from './processes.ts';
import { KEY, parseRun, Project, type ProjectOptions } from './project.ts';
import { writeFiles } from './scratch.ts';
import { TemporalServer } from './temporal.ts';

export const ON_A_FLEET = ['orchestrate', 'plan.md', '--engine', 'temporal', '--json'];
export const HISTORIES = join(REPOSITORY, 'test/fixtures/histories');

/** Most looks start a process, so they are far apart. */
export const eventually = <T>(look: () => T | Promise<T>) => vi.waitUntil(look, { timeout: 280_000, interval: 500 });

/**
 * Call it at the top of a file, whose tests then share a Temporal server, each with a task queue of its own. A test that gives
 * the settings of its `ownServer` gets a server to itself, which it may kill.
 */
export function useFleets() {
  let shared: Promise<TemporalServer> | undefined;
  const folder = join(tmpdir(), `myco-temporal-${randomUUID()}`);
  afterAll(async () => {
    await (await shared)?.kill();
    rmSync(folder, { recursive: true, force: true });
  });

  return async (context: TestContext, options: ProjectOptions, ownServer?: Record<string, number>) => {
    needs('temporal', context);
    const project = await Project.create({
      ...options,
      config: `${options.config ?? ''}\n[fleet]\nheartbeat_seconds = 8\ncheckpoint_seconds = 0.5`,
    });
    if (!ownServer) {
      project.env.TEMPORAL_TASK_QUEUE = randomUUID();
      return new Fleet(project, await (shared ??= TemporalServer.start(folder)));
    }
    const own = await TemporalServer.start(project.out, ownServer);
    onTestFinished(() => own.kill());
    return new Fleet(project, own);
  };
}

/** A project with a bare remote and a Temporal server. The user has no model key; each worker has one, and a home of its own. */
class Fleet {
  readonly remote: string;

  constructor(
    readonly project: Project,
    readonly temporal: TemporalServer,
  ) {
    this.remote = join(project.out, 'remote.git');
    project.git('init', '--quiet', '--bare', this.remote);
    project.git('remote', 'add', 'origin', this.remote);
    Object.assign(project.env, { LAB_KEY: undefined, TEMPORAL_ADDRESS: temporal.address });
  }

  get session(): string {
    return basename(this.project.sessions()[0]!);
  }

  /** Starts `myco worker`, and resolves once it is ready. Its commands have `name` in `$WORKER`. */
  async worker(name: string, flags: string[] = [], more: NodeJS.ProcessEnv = {}) {
    const { project } = this;
    const cwd = join(project.out, name);
    writeFiles(cwd, { '.myco/config.toml': readFileSync(join(project.home, 'config.toml')) });
    const env = { HOME: cwd, MYCO_HOME: join(cwd, '.myco'), LAB_KEY: KEY, WORKER: name, ...more };
    const started = project.runInBackground(['worker', '--json', ...flags], { cwd, env });
    // After SIGTERM, unlike SIGKILL, the worker's process can be reused.
    onTestFinished(async ({ task }) => {
      started.signal(task.result?.state === 'fail' ? 'SIGKILL' : 'SIGTERM');
      const { stdout } = await started.ended;
      expect(stdout, 'The worker reported no internal error').not.toContain('fault in myco');
    });
    const events = () =>
      started.printed.stdout
        .split('\n')
        .slice(0, -1)
        .map((line) => JSON.parse(line) as Record<string, string>);
    await Promise.race([eventually(() => events().length > 0), started.ended]);
    expect(events()[0]?.type, started.printed.stderr).toBe('ready');
    /** The tasks that the worker has started and not ended. */
    const tasks = () =>
      [...new Map(events().map(({ task, status }) => [task, status]))].flatMap(([task, status]) =>
        status === 'started' ? [task!] : [],
      );
    return { ...started, events, tasks, home: env.MYCO_HOME };
  }

  async orchestrate(...flags: string[]) {
    return parseRun(await this.project.run([...ON_A_FLEET, ...flags]));
  }

  /** Runs git in the bare remote. */
  git(...args: string[]): string {
    return execFileSync('git', args, { cwd: this.remote, encoding: 'utf8', stdio: 'pipe' }).trimEnd();
  }

  /** The tasks that have merged on the remote. */
  merged(): string[] {
    const format = '--format=%(trailers:key=Myco-Task,valueonly)';
    return this.git('log', format, '--glob=refs/myco/*/main').split('\n').filter(Boolean);
  }

  /** All that Temporal keeps of the run, with its payloads decoded. With `RECORD_HISTORIES` set, a new `name` is kept for the replay test. */
  async history(name: string): Promise<{ executions: number; text: string }> {
    const histories = await this.temporal.histories(`myco-${this.session}`);
    if (process.env.RECORD_HISTORIES) {
      mkdirSync(HISTORIES, { recursive: true });
      const anonymous = histories.map(
        (history) =>
          JSON.parse(history, (key, value: unknown) =>
            key === 'identity' || key === 'stackTrace'
              ? ''
              : key === 'name' && String(value).includes('.')
                ? 'worker'
                : value,
          ) as unknown,
      );
      writeFileSync(join(HISTORIES, `${name}.json.gz`), gzipSync(JSON.stringify(anonymous)), { flag: 'wx' });
    }
    const text = histories
      .join()
      .replace(/"data":\s*"([^"]*)"/g, (_, data: string) => Buffer.from(data, 'base64').toString());
    return { executions: histories.length, text };
  }
}
