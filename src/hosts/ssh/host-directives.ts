import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { hostname, userInfo } from 'node:os';
import { orElse } from '../../core/errors.ts';
import type { Directive } from './config-file.ts';
import { matchesAny } from './patterns.ts';

const MATCH_EXEC_MS = 10_000;

/** Collects the SSH directives that apply to one host, from the top of the config down. */
export class HostDirectives {
  readonly identityFiles: string[] = [];
  /** `ProxyJump` or `ProxyCommand`, whichever comes first. */
  proxy: Directive | undefined;
  readonly #values = new Map<string, string[]>();
  readonly #localUser: string;

  constructor(
    private readonly name: string,
    private readonly userHome: string,
    private readonly env: NodeJS.ProcessEnv,
    given: Record<string, string | undefined>,
  ) {
    this.#localUser = orElse(env.USER ?? '', () => userInfo().username);
    for (const [keyword, value] of Object.entries(given)) if (value) this.#values.set(keyword, [value]);
  }

  get(keyword: string): string[] | undefined {
    return this.#values.get(keyword);
  }

  get address(): { hostname: string; port: number; user: string } {
    return {
      hostname: (this.get('hostname')?.[0]?.replaceAll('%h', this.name) ?? this.name).toLowerCase(),
      port: Number(this.get('port')?.[0] ?? 22),
      user: this.get('user')?.[0] ?? this.#localUser,
    };
  }

  async read(directives: Directive[]): Promise<void> {
    let applies = true;
    for (const directive of directives) {
      const { keyword, args, included } = directive;
      if (keyword === 'host') applies = matchesAny(this.name, args);
      else if (keyword === 'match') applies = await this.#matchesAll(args);
      else if (!applies) continue;
      else if (included) for (const file of included) await this.read(file);
      else if (keyword === 'identityfile') this.identityFiles.push(...args);
      else if (keyword === 'proxyjump' || keyword === 'proxycommand') this.proxy ??= directive;
      else if (!this.#values.has(keyword)) this.#values.set(keyword, args);
    }
  }

  /** Expands tokens such as `%h`, and `${NAME}` unless `withVariables` is false because a shell will expand it. */
  expand(template: string, withVariables = true): string {
    const { hostname: h, port, user: r } = this.address;
    const tokens: Record<string, string | undefined> = {
      '%': '%',
      h,
      r,
      p: String(port),
      n: this.name,
      k: this.get('hostkeyalias')?.[0] ?? this.name,
      d: this.userHome,
      u: this.#localUser,
      i: String(process.getuid?.()),
      l: hostname(),
      L: hostname().split('.')[0],
    };
    return template.replace(
      /%(.)|\$\{(\w+)\}/g,
      (whole, token?: string, variable?: string) =>
        (token ? tokens[token] : withVariables ? this.env[variable ?? ''] : undefined) ?? whole,
    );
  }

  /** Whether all the criteria of a `Match` line hold. An unknown criterion does not hold. */
  async #matchesAll([criterion, ...rest]: string[]): Promise<boolean> {
    if (criterion === undefined) return true;
    const [, not, kind = '', joined] = /^(!?)([^=]*)(?:=(.*))?$/.exec(criterion) ?? [];
    const isBare = ['all', 'final', 'canonical'].includes(kind.toLowerCase());
    const holds = isBare || (await this.#holds(kind.toLowerCase(), joined ?? rest.shift() ?? ''));
    return holds !== Boolean(not) && this.#matchesAll(rest);
  }

  async #holds(kind: string, value: string): Promise<boolean> {
    if (kind === 'exec') {
      const options = { env: this.env, stdio: 'ignore', timeout: MATCH_EXEC_MS } as const;
      return (await once(spawn('sh', ['-c', this.expand(value, false)], options), 'exit'))[0] === 0;
    }
    const { hostname: host, user } = this.address;
    const subjects: Record<string, string> = { host, user, originalhost: this.name, localuser: this.#localUser };
    const subject = subjects[kind];
    return subject !== undefined && matchesAny(subject, value.split(','));
  }
}
