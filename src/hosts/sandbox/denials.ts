import { posix } from 'node:path';
import { isUnder } from '../../core/paths.ts';
import type { Confinement } from '../protocol.ts';

/* A sandbox refuses with ordinary errors, so a denial can only be known by what the command says of it. */

const READ_ONLY = /: Read-only file system|\bEROFS\b.*: |: Operation not permitted|\[Errno 30\]/;
const CLOSED = /Permission denied|\bEACCES\b|Operation not permitted|\bEPERM\b/;
const MISSING = /No such file|\bENOENT\b|does not exist/;
const OFFLINE =
  /Network is unreachable|Connection refused|Could(n't| not) (resolve|connect)|Failed to connect|name resolution|fetch failed|\bE(NETUNREACH|CONNREFUSED|AI_AGAIN|NOTFOUND)\b/i;

export const WRITE_DENIED = "The sandbox refused a write outside the agent's folder.";
const TURN_OFF = '`sandbox.mode = "off"`';

/** If a confined command seems to have been denied something: what, and which setting would allow it. */
export function denialIn(output: string, hasFailed: boolean, confinement: Confinement): string | undefined {
  const { hidden, visible, writable, network } = confinement;
  const lines = output.split('\n');
  const shown = [...visible, ...writable];
  const isAbout = (path: string, line: string): boolean =>
    CLOSED.test(line)
      ? line.includes(path) || line.includes(`${posix.basename(path)}/`)
      : MISSING.test(line) &&
        line.includes(path) &&
        !shown.some((inner) => isUnder(inner, path) && line.includes(inner));

  const secret = hidden.find((path) => lines.some((line) => isAbout(path, line)));
  if (secret) return `The sandbox hides ${secret}. Listing it in \`sandbox.writable\`, or ${TURN_OFF}, would allow it.`;
  if (lines.some((line) => READ_ONLY.test(line) && (process.platform === 'darwin' || !CLOSED.test(line)))) {
    return writable.length === 0
      ? 'The sandbox gives this role a read-only view. Only an agent of another role can write.'
      : `${WRITE_DENIED} Listing the path in \`sandbox.writable\`, or ${TURN_OFF}, would allow it.`;
  }
  if (!network && hasFailed && OFFLINE.test(output))
    return 'The sandbox has no network. `sandbox.network = true` would allow it.';
  return undefined;
}
