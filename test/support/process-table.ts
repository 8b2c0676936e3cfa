import { execFileSync } from 'node:child_process';
import { readdirSync, readFileSync } from 'node:fs';

export interface Process {
  pid: number;
  parent: number;
  command: string;
}

/** The living processes that have `variable=value` in their environment, and so descend from one that was given it. */
export function processesWith(variable: string, value: string): Process[] {
  if (process.platform !== 'linux')
    return listedByPs().filter(({ command }) => `${command} `.includes(` ${variable}=${value} `));
  return readdirSync('/proc')
    .filter((name) => /^\d+$/.test(name))
    .flatMap((pid) => {
      const read = (file: string) => readFileSync(`/proc/${pid}/${file}`, 'latin1');
      try {
        if (!read('environ').split('\0').includes(`${variable}=${value}`)) return [];
        const parent = Number(/\) \S (\d+)/.exec(read('stat'))?.[1]);
        return [{ pid: Number(pid), parent, command: read('cmdline').replaceAll('\0', ' ').trim() }];
      } catch {
        return [];
      }
    });
}

/** Each `command` is followed by its environment. */
function listedByPs(): Process[] {
  const rows = execFileSync('ps', ['axeww', '-o', 'pid=', '-o', 'ppid=', '-o', 'command='], {
    encoding: 'utf8',
    maxBuffer: Infinity,
  });
  return [...rows.matchAll(/^ *(\d+) +(\d+) (.*)/gm)].map(([, pid, parent, command = '']) => ({
    pid: Number(pid),
    parent: Number(parent),
    command,
  }));
}
