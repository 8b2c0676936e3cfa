import { isUnder } from '../../core/paths.ts';
import type { Confinement } from '../protocol.ts';

/* A sandbox refuses with ordinary errors, so a denial can only be known by what the command says of it. */

const READ_ONLY = /: Read-only file system|\bEROFS: read-only|\[Errno 30\]/i;
const NOT_PERMITTED = /Operation not permitted|\bEPERM\b/;
const CLOSED = /Permission denied|\bEACCES\b|Operation not permitted|\bEPERM\b/i;
const MISSING = /No such file|\bENOENT\b|does not exist|Cannot connect/i;
const INSTALLED_PACKAGES = /\/((site|dist)-packages|node_modules|gems|\.?venv)\b/;
const SOCKET_FOLDER = /(^|[\s'":]|\/\/)(\/var)?\/run([/\s'":]|$)/;
const OFFLINE =
  /Network is unreachable|Connection refused|Could(n't| not) (resolve|connect)|Failed to connect|name resolution|fetch failed|\bE(NETUNREACH|CONNREFUSED|AI_AGAIN|NOTFOUND)\b/i;

export const WRITE_DENIED = "The sandbox refused a write outside the agent's folder.";
export const NETWORK_DENIED = 'The sandbox has no network. `sandbox.network = true` would allow it.';
const INSTALL_DENIED =
  "The sandbox keeps the user's installed packages as they are. Install into the folder of the work, as a virtual environment does.";
const CHECKOUT_HIDDEN =
  "The sandbox hides the user's checkout from a gate. `copy` brings in files that it needs from there.";
/** How the note ends that is added to the output of a command which was denied something. */
export const DENIAL_ENDING = ' Only the user can change that.]';
const TURN_OFF = '`sandbox.mode = "off"`';
const WAYS = `Listing the path in \`sandbox.writable\`, or ${TURN_OFF}, would allow it.`;

/** If a confined command seems to have been denied something: what, and which setting would allow it. */
export function denialIn(output: string, hasFailed: boolean, confinement: Confinement): string | undefined {
  const complaints = output.split('\n').filter((line) => [READ_ONLY, CLOSED, MISSING].some((sign) => sign.test(line)));
  const denial = complaints
    .map((line) => hidingIn(line, confinement) ?? refusedWriteIn(line, confinement))
    .find(Boolean);
  const isOffline = !confinement.network && hasFailed && OFFLINE.test(output);
  return denial ?? (isOffline ? NETWORK_DENIED : undefined);
}

function hidingIn(line: string, { hidden, visible, writable, guarded, caches }: Confinement): string | undefined {
  if (SOCKET_FOLDER.test(line)) return `The sandbox hides /run, and the sockets of services there. ${WAYS}`;
  const shown = [...visible, ...writable, ...(caches ? [caches] : [])];
  for (const path of hidden) {
    if (guarded.includes(`${path}/.git`)) {
      if (line.includes(`${path}/`) && !shown.some((part) => line.includes(part) && isUnder(part, path)))
        return CHECKOUT_HIDDEN;
      continue;
    }
    // Only myco's own folder has parts that show through, and the rest of it is missing and not closed.
    const parts = shown.filter((inner) => isUnder(inner, path));
    if (parts.length === 0 && CLOSED.test(line) && names(line, path)) return `The sandbox hides ${path}. ${WAYS}`;
    if (parts.length > 0 && line.includes(`${path}/`) && !parts.some((part) => line.includes(part)))
      return `The sandbox hides myco's config and rollouts. Only ${TURN_OFF} would allow it.`;
  }
  return undefined;
}

/** A command may have named it from the home folder, as `.ssh/key`. */
function names(line: string, path: string): boolean {
  const name = /\/(\.[^/]+(?:\/[^./][^/]*)*)$/.exec(path)?.[1] ?? path;
  const [before, after] = line.split(name, 2);
  return after !== undefined && !/[\w.-]$/.test(before ?? '') && !/^[\w.-]/.test(after);
}

function refusedWriteIn(line: string, { writable: [folder], guarded }: Confinement): string | undefined {
  if (!READ_ONLY.test(line) && !(process.platform === 'darwin' && NOT_PERMITTED.test(line))) return undefined;
  if (folder === undefined)
    return 'The sandbox gives this role a read-only view. Only an agent of another role can write.';
  if (INSTALLED_PACKAGES.test(line)) return INSTALL_DENIED;
  return guarded.includes(`${folder}/.git`) && line.includes('.git/')
    ? `The sandbox keeps the project's .git read-only. A child with \`isolation: "worktree"\` can commit; ${TURN_OFF} would allow it here.`
    : `${WRITE_DENIED} ${WAYS}`;
}
