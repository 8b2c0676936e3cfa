/* The proxy that lets a sandboxed command reach only its allowed hosts. It runs in the host program, outside the sandbox. */
import type { LookupAddress } from 'node:dns';
import dns from 'node:dns/promises';
import { BlockList, connect, isIP, type LookupFunction, type Socket } from 'node:net';
import { pipeline } from 'node:stream';
import { RequestError, Server, type PrepareRequestFunctionResult } from 'proxy-chain';
import { messageOf } from '../../core/errors.ts';
import { listAllows, loopbackHostsIn } from '../../core/host-list.ts';
import { proxyFor, type ProxyServer } from '../../core/proxy.ts';
import { hostRefusal } from './denials.ts';

/**
 * Addresses of this machine and of clouds' credential services. An allowed name that resolves to one of them is refused,
 * unless the address is allowed too.
 */
const GUARDED_RANGES = '0.0.0.0/8 127.0.0.0/8 169.254.0.0/16 100.100.100.200/32 ::/127 fe80::/10 fd00:ec2::/32';
const guarded = new BlockList();
for (const [network = '', bits] of GUARDED_RANGES.split(' ').map((range) => range.split('/')))
  guarded.addSubnet(network, Number(bits), isIP(network) === 4 ? 'ipv4' : 'ipv6');

export class NetworkFilter {
  readonly #sockets = new Set<Socket>();
  readonly #proxy = new Server({
    prepareRequestFunction: ({ hostname, port, isHttp }) => this.#route(hostname.toLowerCase(), port, isHttp),
  });

  /** `env` names the user's own proxy, if any. `onRefusal` gets the sentence that explains each refusal. */
  constructor(
    private readonly allowed: string[],
    private readonly env: NodeJS.ProcessEnv,
    private readonly onRefusal: (refusal: string) => void,
  ) {}

  /** Serves a connection that speaks to an HTTP proxy. */
  serve(socket: Socket): void {
    this.#proxy.server.emit('connection', this.#track(socket));
  }

  /** Joins a connection to a listed port on this machine's loopback, whatever its protocol. */
  forward(socket: Socket, port: number): void {
    const name = loopbackHostsIn(this.allowed).find((listed) => listed.port === port)?.name;
    if (!name) return void socket.destroy();
    const service = connect({ host: withoutBrackets(name), port, allowHalfOpen: true });
    socket.allowHalfOpen = true;
    pipeline(this.#track(socket), this.#track(service), socket, () => undefined);
  }

  close(): void {
    for (const socket of this.#sockets) socket.destroy();
  }

  #track(socket: Socket): Socket {
    this.#sockets.add(socket);
    return socket.once('close', () => this.#sockets.delete(socket));
  }

  async #route(name: string, port: number, isHttp: boolean): Promise<PrepareRequestFunctionResult> {
    // A name is judged before it is looked up, since a look-up can carry data out too.
    if (!listAllows(this.allowed, `${name}:${port}`)) throw this.#refuse(`${name}:${port}`);
    try {
      const upstream = proxyFor(new URL(`${isHttp ? 'http' : 'https'}://${name}:${port}`), this.env);
      if (upstream) return { upstreamProxyUrl: addressWithCredentials(upstream) };
      if (name === 'localhost' || isIP(withoutBrackets(name))) return {};
      return {
        dnsLookup: answerWith(await this.#addressesOf(name, port)) as PrepareRequestFunctionResult['dnsLookup'],
      };
    } catch (error) {
      throw error instanceof RequestError
        ? error
        : new RequestError(`Cannot reach ${name}: ${messageOf(error)}\n`, 502);
    }
  }

  /** The addresses of a name that a command may connect to. Throws if there is none. */
  async #addressesOf(name: string, port: number): Promise<LookupAddress[]> {
    const found = await dns.lookup(name, { all: true });
    const entryOf = ({ address, family }: LookupAddress): string =>
      `${family === 6 ? `[${address}]` : address}:${port}`;
    const isGuarded = ({ address, family }: LookupAddress): boolean =>
      guarded.check(address, family === 6 ? 'ipv6' : 'ipv4');
    const open = found.filter((each) => !isGuarded(each) || listAllows(this.allowed, entryOf(each)));
    if (open.length === 0) throw this.#refuse(found.map(entryOf)[0] ?? name);
    return open;
  }

  #refuse(host: string): RequestError {
    const refusal = hostRefusal(host);
    this.onRefusal(refusal);
    return new RequestError(`${refusal}\n`, 403);
  }
}

/** A DNS look-up that returns the addresses that were already checked, since a second real look-up could return others. */
function answerWith(addresses: LookupAddress[]): LookupFunction {
  return (_name, { all }, done) => done(null, all ? addresses : (addresses[0]?.address ?? ''), addresses[0]?.family);
}

function addressWithCredentials({ address, credentials }: ProxyServer): string {
  const user =
    credentials && `${encodeURIComponent(credentials.username)}:${encodeURIComponent(credentials.password)}@`;
  // With `socks5h`, the proxy looks the name up.
  return address.replace(/^socks5:/, 'socks5h:').replace('//', `//${user ?? ''}`);
}

function withoutBrackets(name: string): string {
  return name.replace(/^\[|\]$/g, '');
}
