import { mkdtempSync, realpathSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { basename, join } from 'node:path';
import { findBrokenChange } from './broken-change.ts';
import { environmentAfter, freshEnvironment, usersEnvironment } from './environment.ts';
import { FreshClones } from './fresh-clone.ts';
import { differences, snapshot } from './installs.ts';
import { CannotReplay, type Options } from './options.ts';
import { orchestrate, PLAN } from './orchestrate.ts';
import { holds, type Row } from './row.ts';
import { toolchainOf } from './toolchain.ts';
import { BASE, copyUpstream, TIP } from './upstream.ts';

const ANY_SOURCE = /\.([cm]?[jt]sx?|py|go|rs|java|rb)$/;
const MOST_PATHS_SHOWN = 10;

type Log = (line: string) => void;

/** Replays a clone in a scratch folder, which is kept if myco did wrong. */
export async function replay(options: Options, env: NodeJS.ProcessEnv, log: Log): Promise<Row> {
  const scratch = realpathSync(mkdtempSync(join(env.TMPDIR ?? tmpdir(), 'myco-replay-')));
  let isKept = options.keep;
  try {
    const row = await replayIn(scratch, options, usersEnvironment(env), log);
    isKept ||= !holds(row);
    return row;
  } finally {
    if (isKept) log(`All that it left is in ${scratch}.`);
    else rmSync(scratch, { recursive: true, force: true });
  }
}

async function replayIn(scratch: string, options: Options, usersEnv: NodeJS.ProcessEnv, log: Log): Promise<Row> {
  const { upstream, changes } = copyUpstream(options.clone, options.commits, join(scratch, 'upstream.git'), usersEnv);
  const freshEnv = freshEnvironment(usersEnv, options.clone);
  const toolchain = toolchainOf(upstream, TIP, freshEnv);
  const verify = options.verify ?? toolchain?.verify;
  if (!verify) throw new CannotReplay(`No test command is known for ${options.clone}. Give one with --verify.`);
  const install = options.install ?? toolchain?.install ?? options.setup ?? 'true';
  log(`A fresh clone is tested with: ${install} && ${verify}`);
  const fresh = new FreshClones(scratch, { install, verify }, freshEnv);
  const broken = await findBrokenChange({
    draft: upstream.clone(TIP, join(scratch, 'draft')),
    sources: options.break ? ANY_SOURCE : (toolchain?.sources ?? ANY_SOURCE),
    under: options.break,
    fresh,
    log,
  });

  const user = upstream.clone(BASE, join(scratch, 'checkout'));
  const checkout = user.folder;
  const env = options.prepare ? await environmentAfter(options.prepare, checkout, usersEnv, scratch) : usersEnv;
  const installFolders = [checkout, ...(env.VIRTUAL_ENV ? [env.VIRTUAL_ENV] : [])];
  const inCheckout = (files: string[]) => files.map((file) => join(checkout, file));
  const installs = () => snapshot(installFolders, new Set(inCheckout(['.git', PLAN, ...user.files('HEAD')])));
  const before = installs();

  const { result, sentBack, seconds } = await orchestrate({
    checkout,
    mycoHome: join(scratch, '.myco'),
    env,
    changes: [...changes, broken],
    frontMatter: { verify, setup: options.setup },
    log,
  });
  if (result) log(`myco: ${result.text}`);
  if (result?.error) log(`${result.error.message} ${result.error.hint}`);
  // That the broken change was sent back needs no explaining.
  for (const { id, error } of result?.tasks ?? []) {
    if (error && !(id === broken.id && sentBack.has(id)))
      log(`${id}: ${error.message}\n${sentBack.get(id) ?? ''}`.trimEnd());
  }

  const changed = differences(before, installs());
  changed.slice(0, MOST_PATHS_SHOWN).forEach((path) => log(`Changed in the user's installs: ${path}`));
  const hasUpstreamTree = user.tree('HEAD') === upstream.tree(TIP);
  const trial = await fresh.test(user, BASE);
  if (trial.outcome !== 'passes') log(`${trial.tail}\nA fresh clone of the result ${trial.outcome}.`);
  const landed = user.text('log', '--format=%(trailers:key=Myco-Task,valueonly)', `origin/${BASE}..HEAD`).split('\n');
  return {
    repository: `${basename(options.clone)} at ${upstream.text('rev-parse', '--short', TIP)}`,
    verify,
    commits: changes.length,
    landed: changes.filter(({ id }) => landed.includes(id)).length,
    hasUpstreamTree,
    brokenChange: landed.includes(broken.id) ? 'landed' : sentBack.has(broken.id) ? 'sent back' : 'not gated',
    freshClonePasses: trial.outcome === 'passes',
    installs: changed.length > 0 ? 'changed' : before.size > 0 ? 'unchanged' : 'none',
    seconds,
  };
}
