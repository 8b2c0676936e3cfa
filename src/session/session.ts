import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import { customAlphabet } from 'nanoid';
import { onAbort, sharedController } from '../core/abort.ts';
import { MycoError } from '../core/errors.ts';
import { redactor } from '../core/secrets.ts';
import { LocalHost } from '../hosts/local.ts';
import { Mailboxes } from '../mailbox/mailboxes.ts';
import { FORMAT_VERSION, type EntryOf } from '../rollout/records.ts';
import { Rollout } from '../rollout/rollout.ts';
import { Shards } from '../supervisor/shards.ts';
import { Supervisor } from '../supervisor/supervisor.ts';
import type { ToolLimits } from '../tools/tool.ts';
import { serveControl } from './control.ts';
import { sessionRef, type SessionRef } from './directory.ts';
import { Events } from './events.ts';
import { openLog, type Log } from './log.ts';
import type { SessionOptions } from './options.ts';
import { HOST_PROGRAM, SHARD_PROGRAM } from './programs.ts';
import type { Preflight } from './preflight.ts';
import { resultOf, tasksOf, treeOf, type Result, type TaskView, type Tree } from './views.ts';

/** Safe in a branch name and on any file system, and with nothing to misread. */
const newSessionId = customAlphabet('23456789abcdefghjkmnpqrstuvwxyz', 10);

/** Code and logs run at three bytes a token or more, so a budget in bytes errs on the safe side. */
const BYTES_PER_TOKEN = 3;

export type Ending = Omit<EntryOf<'session.ended'>, 'type'>;

/** A session under way. */
export interface Run {
  id: string;
  /** Holds its rollout and its log. */
  folder: string;
  tasks(): TaskView[];
  tree(): Tree;
  /** Resolves when all has stopped, whether the run went well or not. */
  result: Promise<Result>;
}

/** The parts of one session, wired together. */
export class Session {
  readonly host: LocalHost;
  readonly mailboxes: Mailboxes;
  readonly supervisor: Supervisor;
  readonly toolLimits: ToolLimits;
  readonly #shards = new Shards(SHARD_PROGRAM);

  private constructor(
    readonly ref: SessionRef,
    readonly preflight: Preflight,
    readonly rollout: Rollout,
    private readonly log: Log,
    private readonly events: Events,
    private readonly stop: AbortController,
  ) {
    const { settings, toolEnv } = preflight.config;
    this.toolLimits = {
      timeoutSeconds: settings.shell.timeout_seconds,
      outputBytes: settings.shell.output_tokens * BYTES_PER_TOKEN,
      spillFolder: join(ref.folder, 'output'),
    };
    this.host = new LocalHost({
      program: HOST_PROGRAM,
      env: toolEnv,
      log: (message) => log.logger.info({ host: 'local' }, message),
    });
    this.mailboxes = new Mailboxes(rollout);
    const { toolLimits, mailboxes, onFault } = this;
    this.supervisor = new Supervisor({
      settings,
      toolLimits,
      rollout,
      mailboxes,
      host: this.host.api,
      shards: this.#shards,
      onFault,
    });
  }

  /**
   * Opens a session and runs the work that `prepare` resolves with.
   * If `prepare` throws, nothing has started: the session is removed again, and no event was sent.
   */
  static async start(
    preflight: Preflight,
    options: SessionOptions,
    prepare: (session: Session) => Promise<(signal: AbortSignal) => Promise<Ending>>,
  ): Promise<Run> {
    const session = await Session.#open(preflight, options);
    const { id, folder } = session.ref;
    try {
      const work = await prepare(session);
      const stopServing = await serveControl(folder, { tree: async () => session.#tree() });
      const result = session.#finish(work, options.signal).finally(stopServing);
      return {
        id,
        folder,
        result,
        tasks: () => tasksOf(session.rollout.state, Date.now()),
        tree: () => session.#tree(),
      };
    } catch (error) {
      await session.#close();
      await rm(folder, { recursive: true, force: true });
      throw error;
    }
  }

  readonly onFault = (error: unknown): void => this.log.logger.error({ err: error }, 'fault');

  static async #open(preflight: Preflight, { onEvent }: SessionOptions): Promise<Session> {
    const { home, project, cwd } = preflight.locations;
    const ref = sessionRef(home, newSessionId());
    const redact = redactor(preflight.config.secrets);
    const stop = sharedController();
    const halt = (error: unknown): void => stop.abort(MycoError.from(error));
    const events = new Events(onEvent, halt);
    const rollout = await Rollout.create(ref.folder, {
      now: Date.now,
      redact,
      onRecord: events.publish,
      onFailure: halt,
    });
    rollout.note({ type: 'session', version: FORMAT_VERSION, id: ref.id, project, cwd });
    for (const notice of preflight.notices) rollout.note(notice);

    const log = openLog(ref.folder, redact);
    log.logger.info(
      { session: ref.id, pid: process.pid, node: process.version, platform: process.platform },
      'started',
    );
    return new Session(ref, preflight, rollout, log, events, stop);
  }

  async #finish(work: (signal: AbortSignal) => Promise<Ending>, cancel: AbortSignal | undefined): Promise<Result> {
    const unhook = onAbort(cancel, () => this.stop.abort(new MycoError('Cancelled', 'The run was interrupted.')));
    this.events.release();
    let ending: Ending;
    try {
      ending = await this.rollout.append({ type: 'session.ended', ...(await work(this.stop.signal)) });
    } catch (thrown) {
      this.onFault(thrown);
      const error = MycoError.from(thrown);
      this.stop.abort(error);
      ending = { status: 'failed', text: '', landed: false, error: error.toJSON() };
      this.rollout.note({ type: 'session.ended', ...ending });
    }
    unhook();
    this.log.logger.info({ status: ending.status }, 'ended');
    await this.#close();
    return resultOf(this.ref.id, this.rollout.state, ending);
  }

  #tree(): Tree {
    return treeOf(this.ref.id, this.rollout.state, true, Date.now());
  }

  async #close(): Promise<void> {
    await Promise.all([this.host.close(), this.#shards.close()]);
    await this.rollout.close();
    this.log.close();
  }
}
