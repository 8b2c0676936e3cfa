/* Recognises and explains sandbox denials. A sandbox refuses with ordinary errors, so only the command's output can show a denial. */
import { posix } from 'node:path';
import picomatch from 'picomatch';
import { isUnder } from '../../core/paths.ts';
import type { Confinement } from '../protocol.ts';

const READ_ONLY = /: Read-only file system|\bEROFS: read-only|\[Errno 30\]/i;
const NOT_PERMITTED = /Operation not permitted|\bEPERM\b/;
const ACCESS_DENIED = /Permission denied|\bEACCES\b|Operation not permitted|\bEPERM\b/i;
const MISSING = /No such file|\bENOENT\b|does not exist|Cannot connect/i;
/**
 * Matches bwrap's own errors, which are not denials, though they can look like one: bwrap reports a read-only file system if
 * a worktree is removed while it is being mounted.
 */
const SANDBOX_NOT_MADE = /^bwrap: Can't /;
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
const HOW_TO_SHOW = 'Listing the path in `sandbox.readable` or `sandbox.writable` would allow it.';
const ONLY_BY_PROXY =
  'The sandbox reaches the hosts in `sandbox.network` only through the proxy in HTTPS_PROXY. A program that does not use it needs `sandbox.network = true`.';
const HOST_REFUSAL =
  /The sandbox refused a connection to [\w.:[\]-]{1,270}\. Listing it in `sandbox\.network` would allow it\./g;

export function hostRefusal(host: string): string {
  const shown = host.replace(/[^\w.:[\]-]/g, '_').slice(-270);
  return `The sandbox refused a connection to ${shown}. Listing it in \`sandbox.network\` would allow it.`;
}

/** The refusals that the network filter has added to a command's output. */
export function refusalsIn(output: string): string[] {
  return [...new Set(output.match(HOST_REFUSAL))];
}

/** Says what a confined command seems to have been denied, and which setting would allow it. Undefined if nothing was. */
export function explainDenial(output: string, hasFailed: boolean, confinement: Confinement): string | undefined {
  const signs = [READ_ONLY, ACCESS_DENIED, MISSING];
  const denial = output
    .split('\n')
    .filter((line) => signs.some((sign) => sign.test(line)) && !SANDBOX_NOT_MADE.test(line))
    .map((line) => explainHidden(line, confinement) ?? explainRefusedWrite(line, confinement))
    .find(Boolean);
  const isOffline = !confinement.network && hasFailed && OFFLINE.test(output);
  if (denial || !isOffline) return denial;
  if (!confinement.allowedHosts) return NETWORK_DENIED;
  return refusalsIn(output).length > 0 ? undefined : ONLY_BY_PROXY;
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
    // Only myco's own hidden folders have visible parts. The hidden files in them give "no such file", not "permission denied".
    const parts = shown.filter((inner) => isUnder(inner, path));
    const named = parts.length === 0 && ACCESS_DENIED.test(line) && pathNamedIn(line, path);
    if (named) return `The sandbox hides ${named}. ${HOW_TO_SHOW}`;
    if (parts.length > 0 && line.includes(`${path}/`) && !parts.some((part) => line.includes(part)))
      return `The sandbox hides myco's config and rollouts. Only ${TURN_OFF} would allow it.`;
  }
  return undefined;
}

/** The hidden path that a line of output names, if any. The last part of `hidden` may be a pattern. */
function pathNamedIn(line: string, hidden: string): string | undefined {
  const name = posix.basename(hidden);
  const names = name.includes('*')
    ? (line.match(/[\w.-]+/g) ?? []).filter((word) => picomatch.isMatch(word, name))
    : [name];
  return names.map((each) => posix.join(posix.dirname(hidden), each)).find((path) => mentionsPath(line, path));
}

/** Whether a line of output names `path`, perhaps relative to the home folder, as in `.ssh/key`. */
function mentionsPath(line: string, path: string): boolean {
  const name = /\/(\.[^/]+(?:\/[^./][^/]*)*)$/.exec(path)?.[1] ?? path;
  const [before, after] = line.split(name, 2);
  return after !== undefined && !/[\w.-]$/.test(before ?? '') && !/^[\w.-]/.test(after);
}

export function isRefusedWrite(line: string): boolean {
  return READ_ONLY.test(line) || (process.platform === 'darwin' && NOT_PERMITTED.test(line));
}

function explainRefusedWrite(line: string, { writable: [folder], guarded }: Confinement): string | undefined {
  if (!isRefusedWrite(line)) return undefined;
  if (folder === undefined)
    return 'The sandbox gives this role a read-only view. Only an agent of another role can write.';
  if (INSTALLED_PACKAGES.test(line)) return INSTALL_DENIED;
  return guarded.includes(`${folder}/.git`) && line.includes('.git/')
    ? `The sandbox keeps the project's .git read-only. A child with \`isolation: "worktree"\` can commit; ${TURN_OFF} would allow it here.`
    : `${WRITE_DENIED} ${HOW_TO_ALLOW}`;
}
