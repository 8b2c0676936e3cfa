import { createHash } from 'node:crypto';

// A seal carries its own claims and needs no key, so a conversation can be resumed against another server. It has to
// reveal accidents, not resist forgery.

export function digest(text: string): string {
  return createHash('sha256').update(text).digest('hex').slice(0, 24);
}

export function seal(claims: object): string {
  const payload = Buffer.from(JSON.stringify(claims)).toString('base64url');
  return `${payload}.${digest(payload)}`;
}

/** The claims, or `undefined` if even one character of the seal has changed. */
export function unseal(sealed: string): unknown {
  const [payload = ''] = sealed.split('.');
  if (sealed !== `${payload}.${digest(payload)}`) return undefined;
  return JSON.parse(Buffer.from(payload, 'base64url').toString());
}
