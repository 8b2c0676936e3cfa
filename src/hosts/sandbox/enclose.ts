import type { Confinement } from '../protocol.ts';
import { BUBBLEWRAP, bubblewrapArguments } from './bubblewrap.ts';
import { toolCaches } from './caches.ts';
import { makeIfMissing, rulesOf } from './rules.ts';
import { SANDBOX_EXEC, seatbeltArguments } from './seatbelt.ts';
import { tempFolderRules } from './temp-folders.ts';

export const CREDENTIAL_VARIABLES =
  /^(SSH_AUTH_SOCK|AWS_\w*(KEY|TOKEN|CREDENTIALS)\w*|(AZURE|ARM)_\w*(SECRET|PASSWORD|TOKEN|KEY)\w*|GOOGLE_\w*CREDENTIALS|CLOUDSDK_AUTH_\w+|(GH|GITHUB|GITLAB|VAULT)_\w*TOKEN|(CLOUDFLARE|DIGITALOCEAN|HCLOUD)_\w*(TOKEN|KEY))$/;

export interface Command {
  argv: [string, ...string[]];
  cwd: string;
  env: NodeJS.ProcessEnv;
}

/** Whether a confined command runs below a process of the sandbox's own, which leads its group. */
export const SANDBOX_LEADS = process.platform !== 'darwin';

/** The same command, inside this machine's sandbox. If that is missing, it fails to start, and never runs unconfined. */
export function enclose({ argv, cwd, env }: Command, confinement: Confinement): Command {
  const temp = SANDBOX_LEADS ? '/tmp' : confinement.temp;
  const caches = confinement.caches ? toolCaches(env, confinement.caches, confinement.writable, temp) : undefined;
  makeIfMissing(confinement.temp);
  const rules = rulesOf(confinement, [...(caches?.rules ?? []), ...tempFolderRules(confinement.temp)], env.PATH ?? '');
  const kept = Object.entries(env).filter(
    ([name]) => !CREDENTIAL_VARIABLES.test(name) || confinement.passEnv.includes(name),
  );
  return {
    argv: SANDBOX_LEADS
      ? [...BUBBLEWRAP, ...bubblewrapArguments(rules, confinement), '--chdir', cwd, '--', ...argv]
      : [SANDBOX_EXEC, ...seatbeltArguments(rules, confinement.network), ...argv],
    cwd,
    env: { ...Object.fromEntries(kept), ...caches?.env, TMPDIR: temp },
  };
}
