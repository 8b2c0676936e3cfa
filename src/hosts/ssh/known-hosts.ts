import { createHash, createHmac } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { orElse } from '../../core/errors.ts';
import { HostRefusal } from '../remote/transport.ts';
import type { SshTarget } from './config.ts';
import { matchesAny } from './patterns.ts';

interface Entry {
  marker: string | undefined;
  names: string;
  type: string;
  key: string;
  file: string;
}

/** The entries for one host in the user's known_hosts files. myco never adds to those files. */
export class KnownHost {
  readonly #name: string;
  readonly #entries: Entry[];

  /** `ssh` is the command line that logs in to the host, for hints. */
  constructor(
    { hostname, port, hostKeyAlias, knownHostsFiles }: SshTarget,
    private readonly ssh: string,
  ) {
    const all = knownHostsFiles.flatMap(entriesIn);
    const entriesFor = (name: string): Entry[] =>
      all.filter(({ names }) => matchesHostField(name.toLowerCase(), names));
    this.#name = hostKeyAlias ?? (port === 22 ? hostname : `[${hostname}]:${port}`);
    this.#entries = entriesFor(this.#name);
    // OpenSSH also accepts a key known for the standard port. A different key then counts as unknown, not as changed.
    const portless = hostKeyAlias === undefined && this.#entries.length === 0 ? entriesFor(hostname) : [];
    this.#entries.push(...portless.map((entry) => ({ ...entry, marker: entry.marker ?? 'portless' })));
  }

  /** The types of the host's known keys. A server offers one key, which must have one of these types. */
  get keyTypes(): string[] {
    return this.#entries.filter(isTrusted).map(({ type }) => type);
  }

  /** Why a server with this key is refused, if it is. */
  refusalOf(key: Buffer): HostRefusal | undefined {
    const same = this.#entries.filter((entry) => entry.key === key.toString('base64'));
    const shown = `SHA256:${createHash('sha256').update(key).digest('base64').replace(/=+$/, '')}`;
    const subject = `the host key of ${this.#name} (${shown})`;
    const revoked = same.find(({ marker }) => marker === '@revoked');
    if (revoked) return new HostRefusal(`${subject} is revoked in ${revoked.file}`, 'Give the machine a new key.');
    if (same.some(isTrusted)) return undefined;

    const accept = `run \`${this.ssh}\` once, check the fingerprint, and accept it`;
    const old = this.#entries.find(({ marker }) => marker === undefined);
    if (old) {
      const forget = `ssh-keygen -R '${this.#name}' -f '${old.file}'`;
      const hint = `Someone may be listening in. If you know why it has changed, run \`${forget}\`, then ${accept}.`;
      return new HostRefusal(`the host key of ${this.#name} has changed, to ${shown}`, hint);
    }
    const hint = this.#entries.some(({ marker }) => marker === '@cert-authority')
      ? 'myco cannot check host certificates. Add the key to known_hosts, or use a `command` host that runs ssh.'
      : `To add it to known_hosts, ${accept}.`;
    return new HostRefusal(`${subject} is unknown`, hint);
  }
}

function isTrusted({ marker }: Entry): boolean {
  return !marker?.startsWith('@');
}

function entriesIn(file: string): Entry[] {
  return orElse('', () => readFileSync(file, 'utf8'))
    .split('\n')
    .flatMap((line) => {
      const [, marker, names, type, key] = /^\s*(?:(@\S+)\s+)?([^#\s]\S*)\s+(\S+)\s+(\S+)/.exec(line) ?? [];
      return names && type && key ? [{ marker, names, type, key, file }] : [];
    });
}

function matchesHostField(name: string, names: string): boolean {
  const [, salt, hash] = /^\|1\|(.+)\|(.+)$/.exec(names) ?? [];
  if (salt === undefined) return matchesAny(name, names.toLowerCase().split(','));
  return createHmac('sha1', Buffer.from(salt, 'base64')).update(name).digest('base64') === hash;
}
