import { chmodSync, existsSync } from 'node:fs';
import { join } from 'node:path';
import type { Project } from './project.ts';
import { writeFiles } from './scratch.ts';

/** Puts a stand-in for `systemd-inhibit` and `caffeinate` on the project's PATH. The function gives the calls so far. */
export function standInForKeepAwake(project: Project, body = 'exec cat'): () => { pid: number; command: string }[] {
  const bin = join(project.out, 'bin');
  for (const name of ['systemd-inhibit', 'caffeinate']) {
    writeFiles(bin, { [name]: `#!/bin/sh\necho "$$ ${name} $*" >> "$OUT/awake"\n${body}\n` });
    chmodSync(join(bin, name), 0o755);
  }
  project.env.PATH = `${bin}:${project.env.PATH}`;
  return () =>
    (existsSync(join(project.out, 'awake')) ? project.sign('awake').trimEnd().split('\n') : []).map((line) => ({
      pid: Number.parseInt(line),
      command: line.slice(line.indexOf(' ') + 1),
    }));
}
