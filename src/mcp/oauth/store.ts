import { createHash } from 'node:crypto';
import { chmodSync, mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import {
  OAuthClientInformationSchema,
  OAuthMetadataSchema,
  OAuthTokensSchema,
} from '@modelcontextprotocol/sdk/shared/auth.js';
import * as z from 'zod';
import { writeAtomically } from '../../core/atomic-write.ts';
import { orElse } from '../../core/errors.ts';
import { parseJson } from '../../core/json.ts';
import { tryLock } from '../../core/lock.ts';
import type { ServerEnvironment } from '../server-environment.ts';

const LOCK_POLL_MS = 50;
const LONGEST_LOCK_WAIT_MS = 45_000;

const signInSchema = z.object({
  /** The authorization server as it was found at the sign-in. The refresh token is sent to no other. */
  issuer: z.string(),
  metadata: OAuthMetadataSchema.optional(),
  /** What the tokens are for, if the MCP server names it. */
  resource: z.string().optional(),
  client: OAuthClientInformationSchema.extend({ token_endpoint_auth_method: z.string().optional() }),
  tokens: OAuthTokensSchema,
  /** When the tokens were issued, in milliseconds since 1970. */
  issuedAt: z.number(),
});
export type SignIn = z.infer<typeof signInSchema>;

/**
 * The user's sign-in to one MCP server. It is in `$MYCO_HOME`, which the sandbox hides, and is kept by the server's URL, so a
 * project cannot get a token by giving its own server the same name.
 */
export class SignInStore {
  readonly #folder: string;
  readonly #file: string;
  readonly #secrets: string[];

  constructor(url: URL, { home, secrets }: Pick<ServerEnvironment, 'home' | 'secrets'>) {
    this.#folder = join(home, 'mcp-sign-ins', createHash('sha256').update(url.href).digest('hex').slice(0, 24));
    this.#file = join(this.#folder, 'sign-in.json');
    this.#secrets = secrets;
  }

  /** Reads the file each time, since another process may have signed in, signed out or renewed the tokens. */
  read(): SignIn | undefined {
    const signIn = parseJson(
      orElse('', () => readFileSync(this.#file, 'utf8')),
      signInSchema,
    );
    if (signIn) this.#addSecrets(signIn);
    return signIn;
  }

  write(signIn: SignIn): void {
    this.#addSecrets(signIn);
    mkdirSync(this.#folder, { recursive: true, mode: 0o700 });
    // The atomic write keeps the mode of the file that it replaces.
    writeFileSync(this.#file, '', { flag: 'a', mode: 0o600 });
    chmodSync(this.#file, 0o600);
    writeAtomically(this.#file, Buffer.from(JSON.stringify(signIn)));
  }

  remove(): void {
    rmSync(this.#file, { force: true });
  }

  /** Runs `change` while no other process changes this sign-in. A server may end a sign-in whose refresh token is used twice. */
  async exclusively<T>(change: () => T | Promise<T>): Promise<T> {
    for (let waited = 0; ; waited += LOCK_POLL_MS) {
      const lock = await tryLock(join(this.#folder, 'lock'));
      if ('unlock' in lock) return Promise.resolve().then(change).finally(lock.unlock);
      if (waited > LONGEST_LOCK_WAIT_MS) throw new Error(`process ${lock.holder} keeps the sign-in locked`);
      await sleep(LOCK_POLL_MS);
    }
  }

  #addSecrets({ tokens, client }: SignIn): void {
    for (const secret of [tokens.access_token, tokens.refresh_token, tokens.id_token, client.client_secret])
      if (secret && !this.#secrets.includes(secret)) this.#secrets.push(secret);
  }
}
