import tls, { type SecureContext } from 'node:tls';
import { ConnectionError } from './connection-error.ts';
import { codeOf, messageOf } from './errors.ts';
import { ANYWHERE, textIfReadable } from './project-file.ts';

/** The environment variables that name a PEM file of extra certificate authorities. Node itself reads only the first. */
export const CA_VARIABLES = ['NODE_EXTRA_CA_CERTS', 'SSL_CERT_FILE'];
const LARGEST_BUNDLE_BYTES = 16 * 1024 * 1024;
const UNKNOWN_ISSUER =
  /SELF_SIGNED_CERT|^UNABLE_TO_(GET_ISSUER_CERT|VERIFY_LEAF_SIGNATURE)|^CERT_(UNTRUSTED|SIGNATURE_FAILURE)$/;

let context: SecureContext | undefined;

/** A TLS context that trusts Node's authorities and those in `CA_VARIABLES`. Undefined if Node's default already does. */
export function secureContext(): SecureContext | undefined {
  if (!process.env.SSL_CERT_FILE) return undefined;
  // `getCACertificates` (Node 22.15) includes the system's authorities if Node was told to use them.
  const defaults = (tls as { getCACertificates?: () => string[] }).getCACertificates?.() ?? tls.rootCertificates;
  context ??= tls.createSecureContext({ ca: [...defaults, ...CA_VARIABLES.flatMap((name) => readBundle(name) ?? [])] });
  return context;
}

/** Explains an untrusted certificate, with the fix. Undefined if `cause` is any other error. */
export function certificateError(cause: unknown): ConnectionError | undefined {
  if (!UNKNOWN_ISSUER.test(codeOf(cause) ?? '')) return undefined;
  const named = CA_VARIABLES.filter((name) => process.env[name]).map((name) => {
    const fault = readBundle(name) ? 'lacks it' : 'is not a readable PEM file';
    return ` (${name} is ${process.env[name]}, which ${fault})`;
  });
  return new ConnectionError(`the certificate is from an authority that is not trusted (${messageOf(cause)})`, {
    fix: `Set ${CA_VARIABLES.join(' or ')} to a PEM file with the certificate of that authority${named.join('')}`,
    isLasting: true,
  });
}

function readBundle(variable: string): string | undefined {
  const file = process.env[variable];
  const text = file && textIfReadable(file, { root: ANYWHERE, maxBytes: LARGEST_BUNDLE_BYTES });
  return text?.includes('CERTIFICATE-----') ? text : undefined;
}
