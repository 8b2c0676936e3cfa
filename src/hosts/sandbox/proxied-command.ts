/* Prepares a command whose only way out of its sandbox is the network filter. */
import { loopbackHostsIn } from '../../core/host-list.ts';

/** The descriptor of the Unix socket between a sandbox that is starting and the host program, as spawn.ts numbers it. */
const HANDOVER_FD = 4;

/**
 * Listens on each port that its arguments name, and hands the listener to the host program. So the host program accepts
 * connections inside the network namespace, and no relay stays there for a command to stop or to wait for.
 */
const HANDOVER_SCRIPT = `Promise.all(process.argv.slice(1).map(Number).map((port) => new Promise((done) => {
  const server = require('net').createServer().on('error', done);
  server.listen(port, '127.0.0.1', () => process.send(port, server, done));
}))).then(() => process.exit())`;

/** The listed ports of the machine's own loopback, which a command reaches without knowing of a proxy. */
export function loopbackPortsIn(allowed: string[]): number[] {
  return [...new Set(loopbackHostsIn(allowed).flatMap(({ port }) => port ?? []))];
}

/** The start of a command line that opens `ports` in a network namespace, and then becomes the rest of the line. */
export function openingPorts(ports: number[]): string[] {
  const script = `NODE_OPTIONS= NODE_USE_ENV_PROXY= "$0" -e "$1" ${ports.join(' ')} </dev/null || exit
    shift; unset NODE_CHANNEL_FD NODE_CHANNEL_SERIALIZATION_MODE; exec "$@" ${HANDOVER_FD}<&-`;
  return ['/bin/sh', '-c', script, process.execPath, HANDOVER_SCRIPT];
}

/** The variables that send programs to the filter. They replace those of the user's own proxy, which the filter uses itself. */
export function proxyVariables(port: number, allowed: string[], env: NodeJS.ProcessEnv): NodeJS.ProcessEnv {
  // Loopback names bypass the proxy, so that a command reaches its own servers. The exception is a name that `allowed`
  // lists with no port, which means the real machine outside the sandbox.
  const outside = loopbackHostsIn(allowed).flatMap((listed) => (listed.port === undefined ? listed.name : []));
  const direct = ['localhost', '127.0.0.1', '0.0.0.0', '::1'].filter((name) => !outside.includes(name)).join(',');
  const java = ['http', 'https'].map((scheme) => `-D${scheme}.proxyHost=127.0.0.1 -D${scheme}.proxyPort=${port}`);
  const inBothCases = (value: string, ...names: string[]): [string, string][] =>
    names.flatMap((name) => [name, name.toUpperCase()]).map((name) => [name, value]);
  const proxy = `http://127.0.0.1:${port}`;
  return {
    ...Object.fromEntries([
      ...inBothCases(proxy, 'http_proxy', 'https_proxy', 'all_proxy', 'npm_config_proxy', 'npm_config_https_proxy'),
      ...inBothCases(direct, 'no_proxy', 'npm_config_noproxy'),
    ]),
    YARN_HTTP_PROXY: proxy,
    YARN_HTTPS_PROXY: proxy,
    NODE_USE_ENV_PROXY: '1',
    GRADLE_OPTS: [env.GRADLE_OPTS ?? '', ...java].join(' '),
    MAVEN_OPTS: [env.MAVEN_OPTS ?? '', ...java, '-Daether.connector.http.useSystemProperties=true'].join(' '),
  };
}
