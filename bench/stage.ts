import { execFileSync } from 'node:child_process';
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join, resolve } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { startModelServer, type ModelServer, type ModelServerOptions } from '../test/support/model-server/index.ts';

export const MYCO = resolve('dist/myco.js');

const PATIENCE_MS = 180_000;

export interface Stage {
  cwd: string;
  env: NodeJS.ProcessEnv;
  server: ModelServer;
  /** Drives a tmux server of the stage's own. */
  tmux: (...command: string[]) => string;
  /** Resolves once the terminal shows it. */
  shows: (wanted: RegExp) => Promise<void>;
}

export interface Setting {
  server: ModelServerOptions;
  config?: string;
  files?: Record<string, string>;
}

/** Runs `play` with a throwaway home, a repository, and the tests' strict model server. */
export async function onStage<Result>(setting: Setting, play: (stage: Stage) => Promise<Result>): Promise<Result> {
  const server = await startModelServer(setting.server);
  const home = mkdtempSync(join(tmpdir(), 'myco-stage-'));
  const cwd = join(home, 'shop');
  const env = {
    PATH: process.env.PATH,
    HOME: home,
    ANTHROPIC_BASE_URL: server.url,
    ANTHROPIC_API_KEY: 'scripted-model',
  };
  const files = {
    '../.myco/config.toml': `model = "anthropic/claude-sonnet-5-6"\n${setting.config ?? ''}`,
    'README.md': '',
    ...setting.files,
  };
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(cwd, name)), { recursive: true });
    writeFileSync(join(cwd, name), content);
  }
  const run = (program: string, ...args: string[]): string =>
    execFileSync(program, args, { cwd, env, encoding: 'utf8' });
  run(
    'sh',
    '-c',
    'git init -qb main && git config user.name myco && git config user.email myco@myco.invalid && git add . && git commit -qm Start',
  );

  let hasTerminal = false;
  const tmux = (...command: string[]): string => {
    hasTerminal = true;
    return run('tmux', '-u', '-S', join(home, 'tmux'), '-f', '/dev/null', ...command);
  };
  const shows = async (wanted: RegExp): Promise<void> => {
    for (const end = Date.now() + PATIENCE_MS; !wanted.test(tmux('capture-pane', '-p')); await sleep(2))
      if (Date.now() > end) throw new Error(`The terminal does not show ${wanted}:\n${tmux('capture-pane', '-p')}`);
  };
  try {
    return await play({ cwd, env, server, tmux, shows });
  } finally {
    if (hasTerminal) tmux('kill-server');
    await server.close();
    rmSync(home, { recursive: true, force: true, maxRetries: 20 });
  }
}
