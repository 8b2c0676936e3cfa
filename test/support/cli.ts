/*
 * The two ways in which a test runs a command of the built CLI: in a new process, as a user does, or in a process that has run
 * other commands before (`reused-cli.mjs`), which need not load and compile myco again.
 */
import { fork, spawn, type ChildProcess } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { join } from 'node:path';
import { onTestFinished } from 'vitest';
import { REPOSITORY } from './build.ts';

export const MYCO = join(REPOSITORY, 'dist', 'myco.js');

/** Environment variables that Node or myco reads once for each process. */
const READ_ONCE = /^(NODE_\w+|SSL_CERT_FILE|\w+_proxy|TZ|LANG|LC_\w+)$/i;
const STREAMS = ['stdout', 'stderr'] as const;

export interface Command {
  args: string[];
  cwd: string;
  env: NodeJS.ProcessEnv;
  stdin?: string;
}

export interface Ended {
  code: number | null;
  stdout: string;
  stderr: string;
}

interface Running {
  /** What the command has printed so far. */
  printed: { stdout: string; stderr: string };
  ended: Promise<Ended>;
  /** Signals the command's process, unless the command has ended. */
  signal: (name: NodeJS.Signals) => void;
}

/** Reused processes that have no command. Each exits when this process does. */
const idle: ChildProcess[] = [];

/** Runs a command in a new process, which is killed when the test ends. */
export function spawnCli({ args, cwd, env, stdin }: Command): Running & { child: ChildProcess } {
  const child = spawn(process.execPath, [MYCO, ...args], { cwd, env });
  const printed = { stdout: '', stderr: '' };
  for (const name of STREAMS) child[name].setEncoding('utf8').on('data', (text: string) => (printed[name] += text));
  child.stdin.on('error', () => undefined).end(stdin);
  const ended = new Promise<Ended>((resolve) => child.on('close', (code) => resolve({ code, ...printed })));
  onTestFinished(async () => {
    child.kill('SIGKILL');
    await ended;
  });
  return { child, printed, ended, signal: (name) => void child.kill(name) };
}

/** Runs a command in a reused process, unless it has input or a variable that is read once, or `NEW_PROCESSES` is set. */
export function runCli(command: Command): Running {
  const needsNewProcess = command.stdin !== undefined || Object.keys(command.env).some((name) => READ_ONCE.test(name));
  const asksForNewProcess = command.env.NEW_PROCESSES ?? process.env.NEW_PROCESSES;
  return needsNewProcess || asksForNewProcess ? spawnCli(command) : runInReusedProcess(command);
}

function runInReusedProcess(command: Command): Running {
  const child = idle.pop() ?? startReusedProcess();
  // The process prints this on both streams, with the exit code, when the command has ended.
  const endMark = randomUUID();
  const printed = { stdout: '', stderr: '' };
  let isRunning = true;

  const ended = new Promise<Ended>((resolve) => {
    const finish = (code: number | null) => {
      isRunning = false;
      child.off('close', finish);
      for (const name of STREAMS) child[name]?.removeAllListeners('data');
      resolve({ code, ...printed });
    };
    child.on('close', finish);
    const end = new RegExp(`${endMark} (\\d+)\n$`);
    let streamsEnded = 0;
    for (const name of STREAMS) {
      let tail = '';
      child[name]?.on('data', (text: string) => {
        printed[name] += text;
        // To slice all that has been printed would copy it each time.
        tail = (tail + text).slice(-100);
        const found = end.exec(tail);
        if (!found) return;
        printed[name] = printed[name].slice(0, -found[0].length);
        if (++streamsEnded < STREAMS.length) return;
        finish(Number(found[1]));
        idle.push(child);
      });
    }
  });
  child.send({ ...command, endMark });
  const signal = (name: NodeJS.Signals) => {
    if (isRunning) child.kill(name);
  };
  onTestFinished(async () => {
    signal('SIGKILL');
    await ended;
  });
  return { printed, ended, signal };
}

function startReusedProcess(): ChildProcess {
  const child = fork(join(REPOSITORY, 'test/support/reused-cli.mjs'), {
    cwd: '/',
    env: {},
    execArgv: [],
    stdio: ['ignore', 'pipe', 'pipe', 'ipc'],
  });
  for (const name of STREAMS) child[name]?.setEncoding('utf8');
  return child.on('exit', () => idle.includes(child) && idle.splice(idle.indexOf(child), 1));
}
