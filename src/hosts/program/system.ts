/* The host's operating system and shell. */
import { existsSync } from 'node:fs';
import { machine, type } from 'node:os';
import { join } from 'node:path';

/** The bash that commands run in. Small container images, such as Alpine's, have none. */
export const BASH_PATH = (process.env.PATH ?? '/bin')
  .split(':')
  .map((folder) => join(folder, 'bash'))
  .find((path) => existsSync(path));

/** Says what an agent must know to write commands that work on this host. */
export function describeSystem(): string {
  if (process.platform !== 'darwin') return `${type()} ${machine()}, and the shell is ${BASH_PATH ? 'bash' : 'sh'}`;
  return `macOS ${machine()} with BSD tools, and the shell is ${BASH_PATH === '/bin/bash' ? 'bash 3.2' : 'bash'}`;
}
