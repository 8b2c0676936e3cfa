/* Reads the address of a git remote, and tells which forge it is on. */
import type { Settings } from '../config/schema.ts';
import type { ForgeTarget } from './forge.ts';

type Kind = ForgeTarget['kind'];
type ForgeSettings = Settings['forge'];

/** The address of a remote that is not a folder. It holds no credentials. */
export interface RemoteUrl {
  /** `https://HOST[:PORT]`. An ssh port is left out, since the site is not served there. */
  origin: string;
  host: string;
  /** Without `.git`, and without a slash at either end. */
  path: string;
  isSsh: boolean;
}

const PUBLIC_HOSTS = new Map<string, Kind>([
  ['github.com', 'github'],
  ['codeberg.org', 'gitea'],
  ['gitea.com', 'gitea'],
  ['gitlab.com', 'gitlab'],
]);
const HOST_PATTERNS: [RegExp, Kind][] = [
  [/^github\.|\.ghe\.com$/, 'github'],
  [/^(gitea|forgejo)\./, 'gitea'],
  [/^gitlab\./, 'gitlab'],
];
/** Other names of the public hosts, such as those that serve ssh on port 443. */
const SECOND_NAME = /^(?:www|ssh|altssh)\.(?=git(?:hub|lab)\.com$)/;
/** `[USER@]HOST:PATH`. Git takes it for a folder if a slash comes before the colon. */
const SCP_STYLE = /^(?:[^/@]*@)?(\[[^\]/]+\]|[^/:@]+):(?!\/\/|:)(.*)$/;

/** Parses a remote's address. Undefined for a folder, and for an address that only a remote helper understands. */
export function parseRemoteUrl(text: string): RemoteUrl | undefined {
  const [, scpHost, scpPath] = SCP_STYLE.exec(text) ?? [];
  const url = URL.parse(scpHost ? `ssh://${scpHost}/${scpPath}` : text);
  if (!url?.hostname || url.protocol === 'file:') return undefined;
  const host = url.hostname.toLowerCase().replace(SECOND_NAME, '');
  const isHttp = /^https?:$/.test(url.protocol);
  const origin = isHttp ? `${url.protocol}//${host}${url.port && `:${url.port}`}` : `https://${host}`;
  const segments = url.pathname.split('/').filter(Boolean);
  return { origin, host, path: segments.join('/').replace(/\.git$/, ''), isSsh: url.protocol.includes('ssh') };
}

/** The kind of forge that a host's name gives away, if it does. */
export function kindOfHost(host: string, env: NodeJS.ProcessEnv): Kind | undefined {
  const isOfGh = env.GH_HOST?.toLowerCase().split(':')[0] === host;
  return PUBLIC_HOSTS.get(host) ?? (isOfGh ? 'github' : HOST_PATTERNS.find(([pattern]) => pattern.test(host))?.[1]);
}

/**
 * The `[forge]` settings, or none if they are plainly for another forge. A user's config for their
 * own server must not apply to github.com.
 */
export function forgeSettingsFor(host: string | undefined, settings: ForgeSettings): ForgeSettings {
  const kind = PUBLIC_HOSTS.get(host ?? '');
  if (!kind) return settings;
  const apiHost = settings.api_url ? new URL(settings.api_url).hostname.replace(/^api\./, '') : host;
  return apiHost === host && (settings.kind ?? kind) === kind ? settings : {};
}
