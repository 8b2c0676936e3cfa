import { spawnSync } from 'node:child_process';
import { errnoOf } from '../../core/errors.ts';
import type { SandboxState } from '../protocol.ts';
import { BUBBLEWRAP } from './bubblewrap.ts';
import { BASE_PROFILE, SANDBOX_EXEC } from './seatbelt.ts';

const TIMEOUT_MS = 10_000;

/** Finds out by trying, since bubblewrap is often installed where it may not make namespaces. */
export function detectSandbox(env: NodeJS.ProcessEnv): SandboxState {
  const isMac = process.platform === 'darwin';
  const kind = isMac ? 'Seatbelt' : 'bubblewrap';
  const [program, ...args] = isMac ? [SANDBOX_EXEC, '-p', BASE_PROFILE] : BUBBLEWRAP;
  const { status, stderr, error } = spawnSync(program, [...args, 'true'], {
    env,
    encoding: 'utf8',
    timeout: TIMEOUT_MS,
  });
  if (status === 0) return { kind };
  if (errnoOf(error) === 'ENOENT' && !isMac) {
    return { problem: 'bubblewrap is not installed', fix: 'Install it, as with `apt install bubblewrap`.' };
  }
  return {
    problem: `${kind} does not work: ${stderr?.trim().split('\n')[0] || (error?.message ?? `exit ${status}`)}`,
    fix: isMac
      ? 'Run myco outside any other sandbox.'
      : 'Let it make user namespaces: Ubuntu needs an AppArmor profile for bwrap, and a container needs the privilege.',
  };
}
