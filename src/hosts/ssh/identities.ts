import { readFileSync } from 'node:fs';
import ssh2, { type AnyAuthMethod, type IdentityCallback, type ParsedKey } from 'ssh2';
import { orElse } from '../../core/errors.ts';
import type { SshTarget } from './config.ts';

export interface Identities {
  /** The ways to log in, in the order to try them. Passwords are left out, since there is no one to ask. */
  methods: AnyAuthMethod[];
  /** The files that cannot be used without ssh-agent, mostly for having a passphrase. */
  locked: string[];
}

export function identitiesFor({ user: username, identityFiles, identitiesOnly, agent }: SshTarget): Identities {
  const files = identityFiles.flatMap((file) => {
    const bytes = orElse(undefined, () => readFileSync(file));
    return bytes ? [{ file, key: parseKey(bytes) }] : [];
  });
  const named = identityFiles.flatMap((file) =>
    [file, `${file}.pub`].flatMap((name) => orElse(undefined, () => parseKey(readFileSync(name))) ?? []),
  );
  const methods: AnyAuthMethod[] = files.flatMap(({ key }) =>
    key?.isPrivateKey() ? [{ type: 'publickey', username, key } as const] : [],
  );
  if (agent) methods.unshift({ type: 'agent', username, agent: new KeyFilteringAgent(agent, named, identitiesOnly) });
  return { methods, locked: files.filter(({ key }) => !key).map(({ file }) => file) };
}

function parseKey(bytes: Buffer): ParsedKey | undefined {
  const key = ssh2.utils.parseKey(bytes);
  return key instanceof Error ? undefined : [key].flat()[0];
}

/** An ssh-agent client that offers the configured keys first, or only those keys, since a server gives up after a few wrong ones. */
class KeyFilteringAgent extends ssh2.OpenSSHAgent {
  constructor(
    socket: string,
    private readonly wanted: ParsedKey[],
    private readonly offersNoOthers: boolean,
  ) {
    super(socket);
  }

  override getIdentities(callback: IdentityCallback<ParsedKey>): void {
    const isWanted = (key: unknown): boolean =>
      this.wanted.some((named) => named.getPublicSSH().equals((key as ParsedKey).getPublicSSH()));
    super.getIdentities((error, keys = []) => {
      const others = this.offersNoOthers ? [] : keys.filter((key) => !isWanted(key));
      callback(error, [...keys.filter(isWanted), ...others]);
    });
  }
}
