import { BlockList, isIP } from 'node:net';
import { unescape } from 'node:querystring';
import { ConnectionError } from './connection-error.ts';

/** The first of these that is set names the proxy. */
const VARIABLES = {
  'http:': ['http_proxy', 'HTTP_PROXY', 'all_proxy', 'ALL_PROXY'],
  'https:': ['https_proxy', 'HTTPS_PROXY', 'all_proxy', 'ALL_PROXY', 'http_proxy', 'HTTP_PROXY'],
};
const SCHEMES = ['http', 'https', 'socks5'];
const LOOPBACK = /^(localhost|127(\.\d+){3}|::1)$/;
/** The credentials run to the last `@`, so that a password needs no escapes. */
const PARTS = /^(?:([a-z][a-z\d]*):\/\/)?(?:(([^:]*)(?::(.*))?)@)?([^@]*)$/is;

export interface ProxyServer {
  /** The variable that names it. */
  variable: string;
  /** Has no credentials, so it can be shown. */
  address: string;
  credentials: { username: string; password: string } | undefined;
}

/** The proxy that a request for `url` must go through, if any. */
export function proxyFor(url: URL, env: NodeJS.ProcessEnv): ProxyServer | undefined {
  const host = url.hostname.replace(/^\[|\]$|\.$/g, '');
  const isSecure = url.protocol === 'https:';
  const port = Number(url.port || (isSecure ? 443 : 80));
  if (LOOPBACK.test(host) || exemptions(env).some((entry) => exempts(entry, host, port))) return undefined;
  return configuredProxy(isSecure ? 'https:' : 'http:', env);
}

/** Throws a `ConnectionError` if the variable cannot be understood. */
export function configuredProxy(protocol: keyof typeof VARIABLES, env: NodeJS.ProcessEnv): ProxyServer | undefined {
  const variable = VARIABLES[protocol].find((name) => env[name]?.trim());
  if (!variable) return undefined;
  const [, named = 'http', userInfo, username = '', password = '', place] =
    PARTS.exec(env[variable]?.trim() ?? '') ?? [];
  const scheme = named.toLowerCase().replace(/^socks(5h)?$/, 'socks5');
  const invalid = (reason: string): ConnectionError =>
    new ConnectionError(`${variable} ${reason}`, {
      fix: `Write it as http://HOST:PORT or http://USER:PASSWORD@HOST:PORT, or unset it`,
      isLasting: true,
    });
  if (!SCHEMES.includes(scheme)) throw invalid(`names a ${scheme} proxy, and myco speaks only ${SCHEMES.join(', ')}`);
  const url = URL.parse(`${scheme}://${place}`);
  if (!url?.host || url.pathname.startsWith('//')) throw invalid('is not the address of a proxy');
  const credentials = userInfo ? { username: unescape(username), password: unescape(password) } : undefined;
  return { variable, address: `${scheme}://${url.host}`, credentials };
}

/** The entries of `NO_PROXY`. */
export function exemptions(env: NodeJS.ProcessEnv): string[] {
  return (env.no_proxy || env.NO_PROXY || '').toLowerCase().match(/[^\s,]+/g) ?? [];
}

/** Each form in which the password of a proxy may turn up. With the text around it, even a short one is long enough to redact. */
export function proxySecrets(env: NodeJS.ProcessEnv): string[] {
  return VARIABLES['https:'].flatMap((name) => {
    const [, , userInfo, , password, place] = PARTS.exec(env[name]?.trim() ?? '') ?? [];
    if (!userInfo) return [];
    const basic = Buffer.from(unescape(userInfo)).toString('base64');
    return [`${userInfo}@${place}`, basic, ...(password ? [password, unescape(password)] : [])];
  });
}

/** An entry is `*`, a range such as `10.0.0.0/8`, or an address or a domain with an optional port. A domain covers those under it. */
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
