import { notWeb } from './failures.ts';

/** The http or https address that this names, if any. */
export function webAddress(address: string, base?: string): string | undefined {
  if (!URL.canParse(address, base)) return undefined;
  const { protocol, hostname, pathname, searchParams, href } = new URL(address, base);
  if (protocol !== 'http:' && protocol !== 'https:') return undefined;
  // DuckDuckGo wraps each result in a page of its own, which passes on by a script.
  const wrapped = /(^|\.)duckduckgo\.com$/.test(hostname) && pathname === '/l/' && searchParams.get('uddg');
  return wrapped ? webAddress(wrapped) : href;
}

export function requireWebAddress(address: string, base?: string): string {
  const url = webAddress(address, base);
  if (url === undefined) throw notWeb(address);
  return url;
}
