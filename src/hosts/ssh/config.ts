import { join } from 'node:path';
import { fromHome } from '../../core/paths.ts';
import { everyValueOf, readDirectives, type Directive } from './config-file.ts';
import { HostDirectives } from './host-directives.ts';

const DEFAULT_IDENTITIES = ['~/.ssh/id_rsa', '~/.ssh/id_ecdsa', '~/.ssh/id_ed25519'];
const USER_KNOWN_HOSTS = ['~/.ssh/known_hosts', '~/.ssh/known_hosts2'];
const GLOBAL_KNOWN_HOSTS = ['/etc/ssh/ssh_known_hosts', '/etc/ssh/ssh_known_hosts2'];

/** Everything needed to log in to one host. */
export interface SshTarget {
  /** The destination as the user gave it. */
  destination: string;
  hostname: string;
  port: number;
  user: string;
  identityFiles: string[];
  identitiesOnly: boolean;
  /** The socket of ssh-agent. */
  agent: string | undefined;
  knownHostsFiles: string[];
  hostKeyAlias: string | undefined;
  /** The jump hosts, the nearest first. */
  jumps: string[];
  proxyCommand: string | undefined;
}

/** An SSH config, read as OpenSSH reads it: for each setting, the first value that applies wins. */
export class SshConfig {
  readonly #userDirectives: Directive[];
  readonly #systemDirectives: Directive[];

  /** With no `file`, reads the user's config and then the system's. */
  constructor(
    readonly file: string | undefined,
    private readonly userHome: string,
    private readonly env: NodeJS.ProcessEnv,
  ) {
    const base = join(userHome, '.ssh');
    this.#userDirectives = readDirectives(file ?? join(base, 'config'), base, userHome);
    this.#systemDirectives = file ? [] : readDirectives('/etc/ssh/ssh_config', '/etc/ssh', userHome);
  }

  /** The names after `Host` that are not patterns. */
  aliases(): string[] {
    return [...new Set(everyValueOf('host', this.#userDirectives))].filter((name) => !/[*?!]/.test(name));
  }

  /** The identity files of all hosts, except paths that depend on the host through a `%` token. */
  identityFiles(): string[] {
    return everyValueOf('identityfile', this.#userDirectives)
      .map((path) => fromHome(path.replace(/^%d/, '~'), this.userHome))
      .filter((path) => path.startsWith('/') && !path.includes('%'));
  }

  /** Looks up how to log in to `destination`, which is `[user@]host[:port]`, with or without `ssh://`. */
  async resolve(destination: string): Promise<SshTarget> {
    const [, user, name = destination, port] =
      /^(?:ssh:\/\/)?(?:(.+)@)?\[?([^[\]]+?)\]?(?::(\d+))?$/.exec(destination) ?? [];
    const settings = new HostDirectives(name, this.userHome, this.env, { user, port });
    await settings.read(this.#userDirectives);
    await settings.read(this.#systemDirectives);

    const paths = (args: string[]): string[] =>
      args.filter((path) => path !== 'none').map((path) => settings.expand(fromHome(path, this.userHome)));
    const [agent = 'SSH_AUTH_SOCK'] = settings.get('identityagent') ?? [];
    const variable = agent === 'SSH_AUTH_SOCK' ? agent : /^\$(\w+)$/.exec(agent)?.[1];
    const { keyword, rest = 'none', args = [] } = settings.proxy ?? {};
    return {
      destination,
      ...settings.address,
      identityFiles: paths(settings.identityFiles.length > 0 ? settings.identityFiles : DEFAULT_IDENTITIES),
      identitiesOnly: /^(yes|true)$/i.test(settings.get('identitiesonly')?.[0] ?? ''),
      agent: variable ? this.env[variable] || undefined : paths([agent])[0],
      knownHostsFiles: paths([
        ...(settings.get('userknownhostsfile') ?? USER_KNOWN_HOSTS),
        ...(settings.get('globalknownhostsfile') ?? GLOBAL_KNOWN_HOSTS),
      ]),
      hostKeyAlias: settings.get('hostkeyalias')?.[0],
      jumps: keyword === 'proxyjump' && args[0] !== 'none' ? settings.expand(args[0] ?? '').split(',') : [],
      proxyCommand: keyword === 'proxycommand' && rest !== 'none' ? settings.expand(rest, false) : undefined,
    };
  }
}
