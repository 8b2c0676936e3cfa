import { readFileSync } from 'node:fs';
import ssh2, { type AnyAuthMethod, type IdentityCallback, type ParsedKey } from 'ssh2';
import { orElse } from '../../core/errors.ts';
import type { Target } from './config.ts';

export interface Identities {
  /** To be tried in order. There is no one to ask for a password. */
  methods: AnyAuthMethod[];
  /** The files that cannot be used without ssh-agent, mostly for having a passphrase. */
  locked: string[];
}

export function identitiesFor({ user: username, identityFiles, identitiesOnly, agent }: Target): Identities {
  const files = identityFiles.flatMap((file) => {
    const bytes = orElse(undefined, () => readFileSync(file));
    return bytes ? [{ file, key: parsed(bytes) }] : [];
  });
  const named = identityFiles.flatMap((file) =>
    [file, `${file}.pub`].flatMap((name) => orElse(undefined, () => parsed(readFileSync(name))) ?? []),
  );
  const methods: AnyAuthMethod[] = files.flatMap(({ key }) =>
    key?.isPrivateKey() ? [{ type: 'publickey', username, key } as const] : [],
  );
  if (agent) methods.unshift({ type: 'agent', username, agent: new ChoosyAgent(agent, named, identitiesOnly) });
  return { methods, locked: files.filter(({ key }) => !key).map(({ file }) => file) };
}

function parsed(bytes: Buffer): ParsedKey | undefined {
  const key = ssh2.utils.parseKey(bytes);
  return key instanceof Error ? undefined : [key].flat()[0];
}

/** Offers the keys that the config names first, or only those, since a server gives up after a few wrong ones. */
class ChoosyAgent extends ssh2.OpenSSHAgent {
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
