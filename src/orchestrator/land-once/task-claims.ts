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
import { holderOf, tryLock, type Unlock } from '../../core/lock.ts';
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

const NO_CLAIM: Unlock = async () => undefined;

/**
 * Keeps other runs from the tasks of a plan, until the function that it resolves with is called. Throws if another run is
 * at work on any of them, or has landed one.
 */
export async function reserveTasks(owner: Address, resolvedPlan: ResolvedPlan, claimant: Claimant): Promise<Unlock> {
  const { session, rollout } = claimant;
  const { header, plans } = rollout.state;
  const willLand = resolvedPlan.merge && resolvedPlan.tasks.length > 0 && !plans.get(owner)?.ending?.landed;
  if (!willLand || header?.forkOf) return NO_CLAIM;
  const release = await claim(owner, resolvedPlan, claimant);
  // Check git's history too: another run may have landed these tasks and dropped its claim since this run read the plan.
  await refuseIfOvertaken(session, owner, resolvedPlan, claimant).catch((error: unknown) =>
    release().then(() => Promise.reject(error)),
  );
  return release;
}

async function claim(owner: Address, resolvedPlan: ResolvedPlan, claimant: Claimant): Promise<Unlock> {
  const { session, rollout, locations } = claimant;
  const tasks = keyedTasks(owner, resolvedPlan, locations.project);
  const folder = await claimsFolder(claimant);
  const file = join(folder, `${session}-${createHash('sha256').update(owner).digest('hex').slice(0, 16)}.json`);
  const lock = lockFolderOf(sessionRef(locations.home, session));
  const own: Claim = { session, lock, pid: String(process.pid), keys: tasks.map(({ key }) => key) };
  try {
    await withClaimsLock(folder, async () => {
      // A resumed session may have the process id that it had before, and would take its old claim for another session's.
      await rm(file, { force: true });
      for (const other of await readLiveClaims(folder)) if (!resolvedPlan.again) refuseOverlap(tasks, other);
      writeAtomically(file, Buffer.from(JSON.stringify(own)));
    });
  } catch (error) {
    if (!errnoOf(error)) throw error;
    rollout.warn(`myco cannot tell whether another session is running this plan: ${messageOf(error)}`);
    return NO_CLAIM;
  }
  return () => rm(file, { force: true });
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

/** Reads the claims of live sessions, and removes the claims of sessions that have died. */
async function readLiveClaims(folder: string): Promise<Claim[]> {
  const live: Claim[] = [];
  for (const name of (await readdir(folder)).filter((each) => each.endsWith('.json'))) {
    const file = join(folder, name);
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
