/* Recognises and explains sandbox denials. A sandbox refuses with ordinary errors, so only the command's output can show a denial. */
import { isUnder } from '../../core/paths.ts';
import type { Confinement } from '../protocol.ts';

const READ_ONLY = /: Read-only file system|\bEROFS: read-only|\[Errno 30\]/i;
const NOT_PERMITTED = /Operation not permitted|\bEPERM\b/;
const ACCESS_DENIED = /Permission denied|\bEACCES\b|Operation not permitted|\bEPERM\b/i;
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
/** The end of the note that is added to a command's output after a denial. */
export const DENIAL_ENDING = ' Only the user can change that.]';
const TURN_OFF = '`sandbox.mode = "off"`';
const HOW_TO_ALLOW = `Listing the path in \`sandbox.writable\`, or ${TURN_OFF}, would allow it.`;

/** Says what a confined command seems to have been denied, and which setting would allow it. Undefined if nothing was. */
export function explainDenial(output: string, hasFailed: boolean, confinement: Confinement): string | undefined {
  const signs = [READ_ONLY, ACCESS_DENIED, MISSING];
  const denial = output
    .split('\n')
    .filter((line) => signs.some((sign) => sign.test(line)))
    .map((line) => explainHidden(line, confinement) ?? explainRefusedWrite(line, confinement))
    .find(Boolean);
  const isOffline = !confinement.network && hasFailed && OFFLINE.test(output);
  return denial ?? (isOffline ? NETWORK_DENIED : undefined);
}

function explainHidden(line: string, { hidden, visible, writable, guarded, caches }: Confinement): string | undefined {
  if (SOCKET_FOLDER.test(line)) return `The sandbox hides /run, and the sockets of services there. ${HOW_TO_ALLOW}`;
  const shown = [...visible, ...writable, ...(caches ? [caches] : [])];
  for (const path of hidden) {
    if (guarded.includes(`${path}/.git`)) {
      if (line.includes(`${path}/`) && !shown.some((part) => line.includes(part) && isUnder(part, path)))
        return CHECKOUT_HIDDEN;
      continue;
    }
    // Only myco's own folder has visible parts. Its hidden files give "no such file", not "permission denied".
    const parts = shown.filter((inner) => isUnder(inner, path));
    if (parts.length === 0 && ACCESS_DENIED.test(line) && mentionsPath(line, path))
      return `The sandbox hides ${path}. ${HOW_TO_ALLOW}`;
    if (parts.length > 0 && line.includes(`${path}/`) && !parts.some((part) => line.includes(part)))
      return `The sandbox hides myco's config and rollouts. Only ${TURN_OFF} would allow it.`;
  }
  return undefined;
}

/** Whether a line of output names `path`, perhaps relative to the home folder, as in `.ssh/key`. */
function mentionsPath(line: string, path: string): boolean {
  const name = /\/(\.[^/]+(?:\/[^./][^/]*)*)$/.exec(path)?.[1] ?? path;
  const [before, after] = line.split(name, 2);
  return after !== undefined && !/[\w.-]$/.test(before ?? '') && !/^[\w.-]/.test(after);
}

function explainRefusedWrite(line: string, { writable: [folder], guarded }: Confinement): string | undefined {
  if (!READ_ONLY.test(line) && !(process.platform === 'darwin' && NOT_PERMITTED.test(line))) return undefined;
  if (folder === undefined)
    return 'The sandbox gives this role a read-only view. Only an agent of another role can write.';
  if (INSTALLED_PACKAGES.test(line)) return INSTALL_DENIED;
  return guarded.includes(`${folder}/.git`) && line.includes('.git/')
    ? `The sandbox keeps the project's .git read-only. A child with \`isolation: "worktree"\` can commit; ${TURN_OFF} would allow it here.`
    : `${WRITE_DENIED} ${HOW_TO_ALLOW}`;
}
