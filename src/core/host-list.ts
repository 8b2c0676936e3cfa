/* Lists of network hosts, as in `sandbox.network`: `example.com`, `*.example.com`, `10.0.0.5:8080` or `[::1]:5432`. */

const ENTRY = /^((?:\*\.)?[\w-]+(?:\.[\w-]+)*|\[[\da-f:.]+\])\.?(?::(\d{1,5}))?$/;
const LOOPBACK_NAMES = ['localhost', '127.0.0.1', '[::1]'];

export interface ListedHost {
  name: string;
  /** Undefined for every port. */
  port: number | undefined;
}

export function parseListedHost(entry: string): ListedHost | undefined {
  const [, name, digits] = ENTRY.exec(entry.toLowerCase()) ?? [];
  const port = digits === undefined ? undefined : Number(digits);
  return name && port !== 0 && (port ?? 0) < 2 ** 16 ? { name, port } : undefined;
}

/** Whether `list` allows all that `entry` stands for. `*.example.com` allows every name under it, but not `example.com`. */
export function listAllows(list: string[], entry: string): boolean {
  const wanted = parseListedHost(entry);
  if (!wanted) return false;
  const covers = ({ name, port }: ListedHost): boolean =>
    (port === undefined || port === wanted.port) &&
    (name.startsWith('*.') ? wanted.name.endsWith(name.slice(1)) : name === wanted.name);
  return list.flatMap((each) => parseListedHost(each) ?? []).some(covers);
}

/** The entries that name the loopback of the machine outside the sandbox. */
export function loopbackHostsIn(list: string[]): ListedHost[] {
  return list.flatMap((entry) => parseListedHost(entry) ?? []).filter(({ name }) => LOOPBACK_NAMES.includes(name));
}

/** A value of `sandbox.network` that allows only what both allow. */
export function narrowerNetwork(one: boolean | string[], other: boolean | string[]): boolean | string[] {
  if (typeof one === 'boolean') return one && other;
  if (typeof other === 'boolean') return other && one;
  return [...new Set([...one, ...other])].filter((entry) => listAllows(one, entry) && listAllows(other, entry));
}
