import { existsSync } from 'node:fs';
import { resolve } from 'node:path';
import type { Config } from '../config/config.ts';
import type { Locations } from '../config/locations.ts';
import { hostSchema, type HostSettings } from '../config/schema.ts';
import { MycoError } from '../core/errors.ts';
import { fromHome } from '../core/paths.ts';
import { someOf } from '../core/text.ts';
import { LOCAL } from './host.ts';
import { commandTransport, HostRefusal, type Transport } from './remote/transport.ts';
import { SshConfig } from './ssh/config.ts';

/** The hosts that the user has: this machine, those in myco's config, and the aliases in the SSH config. */
export class HostConfig {
  readonly #hosts: Map<string, HostSettings>;
  /** The SSH keys that any SSH config names, including keys outside `~/.ssh`. The sandbox hides them. */
  readonly identityFiles: string[];

  constructor(
    private readonly config: Config,
    private readonly locations: Locations,
  ) {
    const [usual, defaults] = [this.#sshConfig(undefined), hostSchema.parse({})];
    const configured = Object.entries(config.settings.hosts);
    const aliases = usual.aliases().map((name) => [name, defaults] as const);
    this.#hosts = new Map([[LOCAL, defaults], ...configured, ...aliases, ...configured]);
    const others = configured.flatMap(([, { ssh_config: file }]) => (file ? [this.#sshConfig(file)] : []));
    this.identityFiles = [usual, ...others].flatMap((each) => each.identityFiles());
  }

  get names(): string[] {
    return [...this.#hosts.keys()];
  }

  /** The settings of the named host. Throws if there is no such host. */
  settingsOf(name: string): HostSettings {
    const settings = this.#hosts.get(name);
    if (settings) return settings;
    throw new MycoError('UsageInvalid', `There is no host "${name}". The hosts are ${someOf(this.names, 30)}.`, {
      hint: 'Add it to ~/.ssh/config as a `Host`, or to your myco config under `[hosts]`.',
    });
  }

  /** How to reach the named host. The SSH config is read again for each connection, so that a fix takes effect in a running session. */
  transportOf(name: string): Transport {
    const { command, ssh = name, ssh_config: file } = this.settingsOf(name);
    const { toolEnv: env } = this.config;
    if (command) return commandTransport(command, env);
    return async (signal) => {
      const config = this.#sshConfig(file);
      const hint = 'Correct the path in your myco config.';
      if (config.file && !existsSync(config.file))
        throw new HostRefusal(`its ssh_config, ${config.file}, does not exist`, hint);
      return (await import('./ssh/transport.ts')).sshShell(ssh, { config, env, signal });
    };
  }

  #sshConfig(file: string | undefined): SshConfig {
    const { home, userHome } = this.locations;
    return new SshConfig(file && resolve(home, fromHome(file, userHome)), userHome, this.config.toolEnv);
  }
}
