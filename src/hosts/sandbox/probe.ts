import { spawnSync, type SpawnSyncReturns } from 'node:child_process';
import { existsSync, mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { errnoOf, messageOf, MycoError } from '../../core/errors.ts';
import type { SandboxState, ProbeTask } from '../protocol.ts';
import { secretNamesIn } from './secret-variables.ts';
import { CREDENTIAL_VARIABLES, wrapInSandbox, type Command } from './wrap-command.ts';

const TIMEOUT_MS = 30_000;

/** The test script, run in the worktree. `$1` is a file that must be unreadable, and `$2` a file that must be unwritable. */
const SCRIPT = `read -r word < given && echo "$word" > "$TMPDIR/written" && echo "$word" > written || exit
exec 2> /dev/null; read -r word < "$1" && echo "$word" > leaked; echo "$word" > "$2"; exit 0`;

/** Tests the sandbox with one command. A sandbox can be installed and yet fail to start, or allow too little or too much. */
export function probeSandbox(task: ProbeTask, env: NodeJS.ProcessEnv): SandboxState {
  const { session, work, worktree, confinement } = task;
  const [hidden, readOnly] = [join(session, 'hidden'), join(work, 'read-only')];
  try {
    for (const folder of [session, worktree]) mkdirSync(folder, { recursive: true, mode: 0o700 });
    for (const file of [hidden, join(worktree, 'given')]) writeFileSync(file, 'word\n');
    const argv: Command['argv'] = ['/bin/sh', '-c', SCRIPT, 'sh', hidden, readOnly];
    const command = wrapInSandbox({ argv, cwd: worktree, env }, confinement);
    const [program, ...args] = command.argv;
    const ran = spawnSync(program, args, { cwd: worktree, env: command.env, encoding: 'utf8', timeout: TIMEOUT_MS });
    const worked = ran.status === 0 && existsSync(join(worktree, 'written'));
    const escaped = existsSync(join(worktree, 'leaked')) || existsSync(readOnly);
    const state = stateOf(ran, worked, escaped);
    const secretNames = [
      ...new Set([...secretNamesIn(env), ...Object.keys(env).filter((name) => CREDENTIAL_VARIABLES.test(name))]),
    ];
    return 'kind' in state ? { ...state, secretNames } : state;
  } catch (error) {
    if (errnoOf(error) === undefined) throw error;
    // Throw, since reporting a file error such as a full disk as a broken sandbox would let commands run unconfined.
    throw new MycoError('RolloutUnwritable', `Cannot make a folder to try the sandbox in: ${messageOf(error)}`);
  } finally {
    for (const folder of [work, session]) if (existsSync(folder)) rmSync(folder, { recursive: true });
  }
}

function stateOf({ status, stderr, error }: SpawnSyncReturns<string>, worked: boolean, escaped: boolean): SandboxState {
  const isMac = process.platform === 'darwin';
  const kind = isMac ? 'Seatbelt' : 'bubblewrap';
  if (escaped) {
    return {
      problem: `${kind} does not confine: a command got at files outside its folder`,
      fix: `Check that ${isMac ? 'sandbox-exec' : 'the `bwrap` on your PATH'} is the real program, and not a wrapper.`,
    };
  }
  if (worked) return { kind };
  if (errnoOf(error) === 'ENOENT' && !isMac)
    return { problem: 'bubblewrap is not installed', fix: 'Install it, as with `apt install bubblewrap`.' };
  const cause =
    error?.message ?? (stderr.trim().split('\n')[0] || `a command could not write in its folder (exit ${status})`);
  return {
    problem: `${kind} does not work: ${cause}`,
    fix: isMac
      ? 'Run myco outside any other sandbox. If it is, please report this.'
      : 'Let it make user namespaces: Ubuntu needs an AppArmor profile for bwrap, and a container needs the privilege.',
  };
}
