/* Reads the proxy variables (`HTTPS_PROXY`, `NO_PROXY` and so on), to choose the proxy for a request. */
import { BlockList, isIP } from 'node:net';
import { unescape } from 'node:querystring';
import { ConnectionError } from './connection-error.ts';

/** For each protocol, the variables that can name its proxy. The first that is set wins. */
const VARIABLES = {
  'http:': ['http_proxy', 'HTTP_PROXY', 'all_proxy', 'ALL_PROXY'],
  'https:': ['https_proxy', 'HTTPS_PROXY', 'all_proxy', 'ALL_PROXY', 'http_proxy', 'HTTP_PROXY'],
};
const SCHEMES = ['http', 'https', 'socks5'];
const LOOPBACK = /^(localhost|127(\.\d+){3}|::1)$/;
/** Splits a proxy address. The credentials run to the last `@`, so that a password needs no escapes. */
const PARTS = /^(?:([a-z][a-z\d]*):\/\/)?(?:(([^:]*)(?::(.*))?)@)?([^@]*)$/is;

export interface ProxyServer {
  /** The environment variable that names this proxy. */
  variable: string;
  /** The address without credentials, safe to show. */
  address: string;
  credentials: { username: string; password: string } | undefined;
}

/** The proxy that a request for `url` must go through, if any. */
export function proxyFor(url: URL, env: NodeJS.ProcessEnv): ProxyServer | undefined {
  const host = url.hostname.replace(/^\[|\]$|\.$/g, '');
  const isSecure = url.protocol === 'https:';
  const port = Number(url.port || (isSecure ? 443 : 80));
  if (LOOPBACK.test(host) || noProxyEntries(env).some((entry) => exempts(entry, host, port))) return undefined;
  return configuredProxy(isSecure ? 'https:' : 'http:', env);
}

/** The proxy that the environment sets for a protocol. Throws a `ConnectionError` if its variable cannot be understood. */
export function configuredProxy(protocol: keyof typeof VARIABLES, env: NodeJS.ProcessEnv): ProxyServer | undefined {
  const variable = VARIABLES[protocol].find((name) => env[name]?.trim());
  if (!variable) return undefined;
  const [, named = 'http', userInfo, username = '', password = '', hostAndPort] =
    PARTS.exec(env[variable]?.trim() ?? '') ?? [];
  const scheme = named.toLowerCase().replace(/^socks(5h)?$/, 'socks5');
  const invalid = (reason: string): ConnectionError =>
    new ConnectionError(`${variable} ${reason}`, {
      fix: `Write it as http://HOST:PORT or http://USER:PASSWORD@HOST:PORT, or unset it`,
      isLasting: true,
    });
  if (!SCHEMES.includes(scheme)) throw invalid(`names a ${scheme} proxy, and myco speaks only ${SCHEMES.join(', ')}`);
  const url = URL.parse(`${scheme}://${hostAndPort}`);
  if (!url?.host || url.pathname.startsWith('//')) throw invalid('is not the address of a proxy');
  const credentials = userInfo ? { username: unescape(username), password: unescape(password) } : undefined;
  return { variable, address: `${scheme}://${url.host}`, credentials };
}

/** The entries of `NO_PROXY`. */
export function noProxyEntries(env: NodeJS.ProcessEnv): string[] {
  return (env.no_proxy || env.NO_PROXY || '').toLowerCase().match(/[^\s,]+/g) ?? [];
}

/** Every form of a proxy password, for redaction. Some forms include the text around it, so a short password is redacted too. */
export function proxySecrets(env: NodeJS.ProcessEnv): string[] {
  return VARIABLES['https:'].flatMap((name) => {
    const [, , userInfo, , password, hostAndPort] = PARTS.exec(env[name]?.trim() ?? '') ?? [];
    if (!userInfo) return [];
    const basic = Buffer.from(unescape(userInfo)).toString('base64');
    return [`${userInfo}@${hostAndPort}`, basic, ...(password ? [password, unescape(password)] : [])];
  });
}

/** Matches a `NO_PROXY` entry: `*`, a range such as `10.0.0.0/8`, or an address or domain (with subdomains) and optional port. */
function exempts(entry: string, host: string, port: number): boolean {
  const [, network, bits] = /^\[?([\da-f.:]+)\]?\/(\d+)$/.exec(entry) ?? [];
  if (network) return isInRange(host, network, Number(bits));
  const [, name = entry, onlyPort] = isIP(entry) ? [] : (/^(.+):(\d+)$/.exec(entry) ?? []);
  const domain = name.replace(/^\*?\.|^\[|\]$|\.$/g, '');
  return (!onlyPort || Number(onlyPort) === port) && (name === '*' || `.${host}`.endsWith(`.${domain}`));
}

function isInRange(host: string, network: string, bits: number): boolean {
  const version = isIP(network);
  if (version === 0 || isIP(host) !== version || bits > (version === 4 ? 32 : 128)) return false;
  const family = version === 4 ? 'ipv4' : 'ipv6';
  const range = new BlockList();
  range.addSubnet(network, bits, family);
  return range.check(host, family);
}
