import { startOf } from '../../core/cuts.ts';
import { toolFailure } from '../../core/errors.ts';

/** Resolves `address` against `base`. Undefined unless the result is an http or https address. */
export function webAddress(address: string, base?: string): string | undefined {
  if (!URL.canParse(address, base)) return undefined;
  const { protocol, hostname, pathname, searchParams, href } = new URL(address, base);
  if (protocol !== 'http:' && protocol !== 'https:') return undefined;
  // DuckDuckGo wraps each result in a page that redirects by script.
  const wrapped = /(^|\.)duckduckgo\.com$/.test(hostname) && pathname === '/l/' && searchParams.get('uddg');
  return wrapped ? webAddress(wrapped) : href;
}

export function requireWebAddress(address: string, base?: string): string {
  const url = webAddress(address, base);
  if (url !== undefined) return url;
  throw toolFailure(
    `Only http and https addresses can be browsed, and ${JSON.stringify(startOf(address, 200))} is not one. ` +
      'Give a whole address, or a `query`; read a file with the edit tool.',
  );
}
