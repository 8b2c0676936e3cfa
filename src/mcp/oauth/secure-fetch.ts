const REQUEST_MS = 20_000;
const LOOPBACK = /^(localhost|127(\.\d{1,3}){3}|\[::1\])$/;

/** Throws unless codes and tokens are safe on their way to `url`. A server chooses most of the URLs of a sign-in. */
export function requireSecure(url: string | URL): void {
  const { protocol, hostname, host } = new URL(url);
  if (protocol === 'https:' || (protocol === 'http:' && LOOPBACK.test(hostname))) return;
  throw new Error(`${protocol}//${host} is neither https nor on this machine`);
}

/** The `fetch` for the requests of OAuth. It leaves redirects to the SDK, which follows them only within an origin. */
export async function secureFetch(url: string | URL, init?: RequestInit): Promise<Response> {
  requireSecure(url);
  const { webFetch } = await import('../../core/web-fetch.ts');
  const { body, status, headers } = await webFetch(url, {
    ...init,
    redirect: 'manual',
    signal: AbortSignal.timeout(REQUEST_MS),
  });
  // The SDK reads an error only from Node's own `Response`, and would take undici's for a passing fault.
  return new Response(body, { status, headers: [...headers] });
}
