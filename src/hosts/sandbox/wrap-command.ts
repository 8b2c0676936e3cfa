import { existsSync, realpathSync } from 'node:fs';
import { homedir } from 'node:os';
import { isUnder } from '../../core/paths.ts';
import type { Confinement } from '../protocol.ts';
import { BUBBLEWRAP, bubblewrapArguments } from './bubblewrap.ts';
import { toolCaches } from './caches.ts';
import { pathsToHide } from './hidden-paths.ts';
import { maskingRules } from './masked-files.ts';
import { guardCheckout } from './open-checkout.ts';
import { loopbackPortsIn, openingPorts, proxyVariables } from './proxied-command.ts';
import { accessAt, buildRules, isHidden, makeIfMissing, type Rule } from './rules.ts';
import { SANDBOX_EXEC, seatbeltArguments } from './seatbelt.ts';
import { tempFolderRules } from './temp-folders.ts';

export const CREDENTIAL_VARIABLES =
  /^(SSH_AUTH_SOCK|CLAUDE_CODE_OAUTH_TOKEN|CODEX_API_KEY|AWS_\w*(KEY|TOKEN|CREDENTIALS)\w*|(AZURE|ARM)_\w*(SECRET|PASSWORD|TOKEN|KEY)\w*|GOOGLE_\w*CREDENTIALS|CLOUDSDK_AUTH_\w+|(GH|GITHUB|GITLAB|VAULT)_\w*TOKEN|(CLOUDFLARE|DIGITALOCEAN|HCLOUD)_\w*(TOKEN|KEY))$/;

export interface Command {
  argv: [string, ...string[]];
  cwd: string;
  env: NodeJS.ProcessEnv;
}

/** Whether a sandbox process (bwrap) stays as the parent of a confined command, and leads its process group. */
export const HAS_SANDBOX_PARENT = process.platform !== 'darwin';

/** Wraps a command in this host's sandbox. If the sandbox is missing, the command fails to start, and never runs unconfined. */
export function wrapInSandbox({ argv, cwd, env }: Command, confinement: Confinement): Command {
  const temp = HAS_SANDBOX_PARENT ? '/tmp' : confinement.temp;
  const { checkout } = confinement;
  // A chat whose project contains the home folder can write there, but that does not count as a grant of the user's tool caches.
  const granted = confinement.writable.filter((path) => path !== checkout?.project || !isUnder(homedir(), path));
  const caches = confinement.caches ? toolCaches(env, confinement.caches, granted, temp) : undefined;
  makeIfMissing(confinement.temp);
  const guards = checkout && guardCheckout(checkout, env);
  const hostRules = [...(guards?.pinned ?? []), ...(caches?.rules ?? []), ...tempFolderRules(confinement.temp)];
  const hidden = pathsToHide(confinement.hidden, env);
  const unwritable = [...(confinement.unwritable ?? []), ...(guards?.unwritable ?? [])];
  const rules = buildRules({ ...confinement, hidden, unwritable }, hostRules, env.PATH ?? '');
  rules.push(...maskingRules(confinement.masked ?? [], rules, confinement.writable[0]));
  const kept = Object.entries(env).filter(
    ([name]) => !CREDENTIAL_VARIABLES.test(name) || confinement.passEnv.includes(name),
  );
  const { network, allowedHosts = [], proxyPort } = confinement;
  const ports = proxyPort ? [proxyPort, ...loopbackPortsIn(allowedHosts)] : [];
  const opening = proxyPort ? openingPorts(ports) : [];
  const PATH = env.PATH && searchPathInside(env.PATH, rules);
  const inside = { ...Object.fromEntries(kept), ...caches?.env, PATH, TMPDIR: temp };
  return {
    argv: HAS_SANDBOX_PARENT
      ? [...BUBBLEWRAP, ...bubblewrapArguments(rules, confinement), '--chdir', cwd, '--', ...opening, ...argv]
      : [SANDBOX_EXEC, ...seatbeltArguments(rules, network, ports), ...argv],
    cwd,
    env: proxyPort ? { ...inside, ...proxyVariables(proxyPort, allowedHosts, inside) } : inside,
  };
}

/** `PATH` for use in the sandbox. An entry that is a link in a hidden folder, as fnm and NixOS have in `/run`, becomes its target. */
function searchPathInside(searchPath: string, rules: Rule[]): string {
  const reachable = (folder: string): string =>
    isHidden(accessAt(folder, rules)) && existsSync(folder) ? realpathSync.native(folder) : folder;
  return searchPath.split(':').map(reachable).join(':');
}
