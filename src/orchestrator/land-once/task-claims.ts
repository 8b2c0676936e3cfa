import { createHash } from 'node:crypto';
import { readdir, readFile, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import * as z from 'zod';
import { projectKey } from '../../config/locations.ts';
import type { Address } from '../../core/address.ts';
import { writeAtomically } from '../../core/atomic-write.ts';
import { errnoOf, fallBackTo, messageOf, MycoError } from '../../core/errors.ts';
import { parseJson } from '../../core/json.ts';
import { holderOf, tryLock } from '../../core/lock.ts';
import { someOf } from '../../core/text.ts';
import { gitWithoutHost } from '../../git/in-process-git.ts';
import type { ResolvedPlan } from '../../rollout/plan-records.ts';
import type { Rollout } from '../../rollout/rollout.ts';
import { lockFolderOf, sessionRef } from '../../rollout/session-folder.ts';
import { keyedTasks, refuseIfOvertaken, type UserCheckout, type KeyedTask } from './landed-tasks.ts';
import { partsOf } from './task-key.ts';

const RETRY_MS = 50;

/** The tasks that a session has set out to land in a checkout. A claim is valid while process `pid` holds the session's lock. */
const claimSchema = z.object({ session: z.string(), lock: z.string(), pid: z.string(), keys: z.array(z.string()) });
type Claim = z.infer<typeof claimSchema>;

interface Claimant extends UserCheckout {
  session: string;
  rollout: Rollout;
}

/** A session's claim on the tasks of a plan, which stops other runs from starting the same tasks. */
export class TaskClaim {
  readonly #keys = new Set<string>();
  #file: string | undefined;

  private constructor(
    private readonly owner: Address,
    private readonly plan: ResolvedPlan,
    private readonly claimant: Claimant,
  ) {}

  /** Claims the plan's present tasks, so that no other session runs them too, unless it will land none. Throws as `add` does. */
  static async take(owner: Address, plan: ResolvedPlan, claimant: Claimant): Promise<TaskClaim | undefined> {
    const { state } = claimant.rollout;
    const willLand = plan.merge && plan.tasks.length > 0 && !state.plans.get(owner)?.ending?.landed;
    if (!willLand || state.header?.forkOf) return undefined;
    const claim = new TaskClaim(owner, plan, claimant);
    await claim
      .add({ listed: plan.listed, tasks: state.specsOf(owner, plan.tasks) })
      .catch((error: unknown) => claim.release().then(() => Promise.reject(error)));
    return claim;
  }

  /** Claims more tasks. Throws if another run is at work on any of them, or has landed one. */
  async add({ listed, tasks }: Pick<ResolvedPlan, 'listed' | 'tasks'>): Promise<void> {
    const { owner, claimant } = this;
    const plan = { ...this.plan, listed, tasks };
    await this.#write(keyedTasks(owner, plan, claimant.locations.project)).catch((error: unknown) => {
      if (!errnoOf(error)) throw error;
      claimant.rollout.warnOnce(`myco cannot tell whether another session is running this plan: ${messageOf(error)}`);
    });
    // Another run may have landed these tasks, and dropped its claim, since this run read the plan.
    await refuseIfOvertaken(claimant.session, owner, plan, claimant);
  }

  async release(): Promise<void> {
    if (this.#file) await rm(this.#file, { force: true });
  }

  async #write(tasks: KeyedTask[]): Promise<void> {
    const { session, locations } = this.claimant;
    const folder = await claimsFolder(this.claimant);
    const file = join(folder, `${session}-${createHash('sha256').update(this.owner).digest('hex').slice(0, 16)}.json`);
    const lock = lockFolderOf(sessionRef(locations.home, session));
    await withClaimsLock(folder, async () => {
      for (const other of await readLiveClaims(folder, file)) if (!this.plan.again) refuseOverlap(tasks, other);
      for (const { key } of tasks) this.#keys.add(key);
      const own: Claim = { session, lock, pid: String(process.pid), keys: [...this.#keys] };
      writeAtomically(file, Buffer.from(JSON.stringify(own)));
      this.#file = file;
    });
  }
}

/** The folder of claims. It is inside git's folder if there is one, since sessions that share a checkout need not share `$MYCO_HOME`. */
async function claimsFolder({ locations: { inGit, project, home }, env }: UserCheckout): Promise<string> {
  const gitFolder = inGit && (await gitWithoutHost(project, env).query(['rev-parse', '--absolute-git-dir']));
  return gitFolder ? join(gitFolder, 'myco-claims') : join(home, 'claims', projectKey(project));
}

async function withClaimsLock(folder: string, work: () => Promise<void>): Promise<void> {
  for (;;) {
    const lock = await tryLock(join(folder, 'turn'));
    if ('unlock' in lock) return work().finally(lock.unlock);
    await sleep(RETRY_MS);
  }
}

/** Reads the claims of other live sessions, and removes the claims of sessions that have died. */
async function readLiveClaims(folder: string, ownFile: string): Promise<Claim[]> {
  const live: Claim[] = [];
  for (const name of (await readdir(folder)).filter((each) => each.endsWith('.json'))) {
    const file = join(folder, name);
    if (file === ownFile) continue;
    // A claim is missing if its session has just given it up.
    const text = await readFile(file, 'utf8').catch(fallBackTo('', (error) => errnoOf(error) === 'ENOENT'));
    const found = parseJson(text, claimSchema);
    if (found && (await holderOf(found.lock)) === found.pid) live.push(found);
    else await rm(file, { force: true });
  }
  return live;
}

function refuseOverlap(tasks: KeyedTask[], { session, pid, keys }: Claim): void {
  const claimed = new Set(keys.map((key) => partsOf(key).name));
  const shared = tasks.filter(({ key }) => claimed.has(partsOf(key).name));
  if (!shared[0]) return;
  const ids = someOf(shared.map(({ id }) => id));
  const message = `Session ${session} is already running ${ids} of ${shared[0].resolvedPlan.name}, in process ${pid}.`;
  const hint = `Let it finish, or stop it with \`myco cancel / --session ${session}\`. --again runs them a second time.`;
  throw new MycoError('SessionBusy', message, { hint });
}
