import { once } from 'node:events';
import { connect, createServer, type AddressInfo, type Socket } from 'node:net';

/** A TCP relay on loopback, as a network that can fail. */
export class Relay {
  /** How many connections the relay has passed on. */
  connections = 0;
  /** While this is set, the relay drops each new connection. */
  isBlocked = false;
  readonly #pairs = new Set<[Socket, Socket]>();
  readonly #server = createServer((near) => this.#pass(near));

  private constructor(private readonly target: number) {}

  static async to(port: number): Promise<Relay> {
    const relay = new Relay(port);
    await once(relay.#server.listen(0, '127.0.0.1'), 'listening');
    return relay;
  }

  get port(): number {
    return (this.#server.address() as AddressInfo).port;
  }

  /** Closes the open connections, and returns whether there were any. */
  cut(): boolean {
    const sockets = [...this.#pairs].flat();
    this.#pairs.clear();
    for (const socket of sockets) socket.destroy();
    return sockets.length > 0;
  }

  /** The open connections pass nothing from now on, and neither end is told. */
  freeze(): void {
    for (const socket of [...this.#pairs].flat()) socket.unpipe().pause().removeAllListeners('close');
  }

  close(): void {
    this.cut();
    this.#server.close();
  }

  #pass(near: Socket): void {
    if (this.isBlocked) return void near.destroy();
    this.connections++;
    const pair: [Socket, Socket] = [near, connect(this.target, '127.0.0.1')];
    this.#pairs.add(pair);
    for (const [from, to] of [pair, pair.toReversed()] as [Socket, Socket][]) {
      from.setNoDelay().on('error', () => undefined);
      from.pipe(to);
      from.on('close', () => {
        to.end();
        this.#pairs.delete(pair);
      });
    }
  }
}
