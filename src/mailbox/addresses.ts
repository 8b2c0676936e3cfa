import { childOf, parentOf, ROOT, type Address } from '../core/address.ts';
import { MycoError } from '../core/errors.ts';
import { someOf } from '../core/text.ts';

const LISTED = 20;

/**
 * The agent that `name` means: an address, or the unambiguous end of one.
 * To an agent (`from`), its own children and siblings come first, and `..` is its parent.
 */
export function resolveAddress(name: string, known: ReadonlyMap<Address, unknown>, from?: Address): Address {
  const path = name.trim().replace(/(?<=.)\/+$/, '');
  const parent = from === undefined ? null : parentOf(from);
  const nearby = [from, parent].flatMap((base) => (base ? [childOf(base, path)] : []));
  const candidates = path.startsWith(ROOT)
    ? [path]
    : [...nearby, ...(parent && ['..', 'parent'].includes(path) ? [parent] : [])];
  const direct = candidates.find((address) => path && known.has(address));
  if (direct) return direct;

  const all = [...known.keys()];
  const matches = all.filter((address) => path && address.endsWith(`/${path}`));
  const [only] = matches;
  if (only && matches.length === 1) return only;
  if (only)
    throw new MycoError('AgentNotFound', `"${name}" could be ${someOf(matches, LISTED)}. Give the whole address.`);
  throw new MycoError('AgentNotFound', `There is no agent "${name}". The agents are ${someOf(all, LISTED)}.`);
}
