import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { startModelServer, type ModelServer, type ModelServerOptions } from '../test/support/model-server/index.ts';
import { Home } from './home.ts';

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
  const home = new Home(setting.files);
  home.write('.myco/config.toml', `model = "anthropic/claude-sonnet-5-6"\n${setting.config ?? ''}`);
  const { cwd, env } = home.launch([], { ANTHROPIC_BASE_URL: server.url, ANTHROPIC_API_KEY: 'scripted-model' });

  let hasTerminal = false;
  const tmux = (...command: string[]): string => {
    hasTerminal = true;
    return execFileSync('tmux', ['-u', '-S', join(home.folder, 'tmux'), '-f', '/dev/null', ...command], {
      cwd,
      env,
      encoding: 'utf8',
    });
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
    home.remove();
  }
}
