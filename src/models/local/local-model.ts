/* Tells which models run on a server of the user's own, and how myco treats those by default. */
import { BlockList, isIP } from 'node:net';
import { setsLimit, type Config } from '../../config/config.ts';
import type { Provider } from '../../config/providers.ts';
import { serverKindSchema, type ServerKind, type ServerReport } from './servers.ts';

/** A CPU may take this long to load a model and read a prompt, and Ollama sends a tool call only when it is whole. */
const IDLE_SECONDS = 1800;

const LOCAL_NAME = /^[^.]+$|\.(localhost|local|lan|internal|home\.arpa|ts\.net)$/;
/** Loopback, the private ranges, and the shared range that Tailscale uses. */
const LOCAL_RANGES = [
  '127.0.0.0/8',
  '10.0.0.0/8',
  '172.16.0.0/12',
  '192.168.0.0/16',
  '100.64.0.0/10',
  '::1/128',
  'fc00::/7',
];
/** Ollama passes a model with such a tag on to its hosted service. */
const CLOUD_TAG = /:(.*-)?cloud$/;

export interface LocalModel {
  /** The kinds that its server may be. */
  kinds: ServerKind[];
  /** Takes the place of `limits.stream_idle_seconds`, unless the user has set that. */
  idleSeconds: number;
  /** How many requests to send at once to a server that does not say how many it takes. */
  assumedSlots: number;
  /** The `context_window` in the config, which wins over the server's. */
  configuredWindow: number | undefined;
  /** The server's latest answer. */
  report?: ServerReport;
}

/** Undefined for a hosted model. `isWellKnown` is whether the catalogue has it. */
export function localModelOf(
  provider: Provider,
  id: string,
  isWellKnown: boolean,
  config: Config,
): LocalModel | undefined {
  const bareName = provider.name.toLowerCase().replace(/[^a-z]/g, '');
  const named = serverKindSchema.options.filter((kind) => bareName.includes(kind));
  // The server counts as a gateway if it has a key, is a cloud, or serves a catalogue model by a protocol other than Chat Completions.
  const isGateway = Boolean(provider.keyVariable ?? provider.cloud) || (isWellKnown && provider.protocol !== 'chat');
  const looksLocal = !isGateway && isLocalHost(new URL(provider.baseUrl).hostname);
  if ((named.length === 0 && !looksLocal) || CLOUD_TAG.test(id)) return undefined;
  const { limits, models } = config.settings;
  return {
    kinds: named.length > 0 ? named : serverKindSchema.options,
    idleSeconds: setsLimit(config, 'stream_idle_seconds') ? limits.stream_idle_seconds : IDLE_SECONDS,
    assumedSlots: setsLimit(config, 'concurrency') ? limits.concurrency : 1,
    configuredWindow: models[`${provider.name}/${id}`]?.context_window,
  };
}

function isLocalHost(hostname: string): boolean {
  const host = hostname.replace(/^\[|\]$/g, '');
  if (!isIP(host)) return LOCAL_NAME.test(host);
  const familyOf = (address: string): 'ipv4' | 'ipv6' => (address.includes(':') ? 'ipv6' : 'ipv4');
  const ranges = new BlockList();
  for (const [network = '', bits] of LOCAL_RANGES.map((range) => range.split('/')))
    ranges.addSubnet(network, Number(bits), familyOf(network));
  return ranges.check(host, familyOf(host));
}
