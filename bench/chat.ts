import { readFileSync, writeFileSync } from 'node:fs';
import { resolve } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Reply, SeenRequest } from '../test/support/model-server/index.ts';
import { bash, calls, edit, says, spawn, wait } from '../test/support/replies.ts';
import { MYCO } from './contenders.ts';
import { onStage, type Stage } from './stage.ts';

/* What a long session and a large tree do to the terminal UI. */

const TURNS = 3000;
const WINDOW = 16_000;
const AGENTS = 1000;
const KEYSTROKES = 60;

function open({ tmux }: Stage): number {
  tmux(
    'new-session',
    '-d',
    '-x',
    '120',
    '-y',
    '40',
    process.execPath,
    '--expose-gc',
    '--require',
    resolve('bench/heap-probe.cjs'),
    MYCO,
    'Mind the walrus.',
  );
  return Number(tmux('display-message', '-p', '#{pane_pid}'));
}

async function memoryOf(pid: number, { env }: Stage): Promise<string> {
  const file = `${env.HOME}/memory`;
  writeFileSync(file, '');
  process.kill(pid, 'SIGUSR2');
  while (!readFileSync(file, 'utf8')) await sleep(5);
  return readFileSync(file, 'utf8');
}

async function longSession(): Promise<void> {
  const files = { 'big.txt': 'A line of a file that fills a window.\n'.repeat(100) };
  const config = `[limits]\nturns = ${TURNS + 1}\n[models."anthropic/claude-sonnet-5-6"]\ncontext_window = ${WINDOW}\nmax_output_tokens = 2000`;
  let turn = 0;
  let memory: () => Promise<string>;
  const respond = async ({ purpose, text }: SeenRequest): Promise<Reply> => {
    if (purpose === 'compact') return says('Notes.');
    if (!text.includes('Mind the walrus.')) throw new Error('The first instruction is gone.');
    if (++turn % 500 === 0 || turn === 100) console.log(`Turn ${turn}: ${await memory()}`);
    return turn === TURNS
      ? says('The end.')
      : calls(edit({ command: 'view', path: 'big.txt', view_range: [1, 1 + (turn % 60)] }));
  };
  await onStage({ files, config, server: { contextWindow: WINDOW, respond } }, async (stage) => {
    const pid = open(stage);
    memory = () => memoryOf(pid, stage);
    await stage.server.seen(() => turn >= TURNS - 1);
    await stage.shows(/The end\./);
    const { requests, rejections } = stage.server;
    console.log(`${requests.length - TURNS} requests for a summary, and ${rejections.length} rejected.`);
  });
}

/** From sending a key to seeing its effect, with tmux's own two calls. */
async function latency(
  { tmux, shows }: Stage,
  label: string,
  keyAt: (index: number) => [string, RegExp],
): Promise<void> {
  const times: number[] = [];
  for (let index = 1; index <= KEYSTROKES; index++) {
    const [key, effect] = keyAt(index);
    const start = performance.now();
    tmux('send-keys', key);
    await shows(effect);
    times.push(performance.now() - start);
    await sleep(50);
  }
  const at = (share: number): string =>
    times.toSorted((a, b) => a - b)[Math.floor(share * KEYSTROKES)]?.toFixed(0) ?? '';
  console.log(`${label}: ${at(0.5)} ms a key, and ${at(0.95)} ms at p95`);
}

async function largeTree(agents: number): Promise<void> {
  const config = `[limits]\nagents = ${agents}\nconcurrency = ${agents + 1}\n[sandbox]\nmode = "off"`;
  const children = Array.from({ length: agents }, (_, index) => spawn(`child-${index}`));
  // Each child calls the model and runs a command about every ten seconds.
  const respond = async ({ agent, index }: SeenRequest): Promise<Reply> =>
    agent === '/'
      ? calls(...children, wait())
      : sleep(5000 + Math.random() * 10_000, calls(bash(`echo ${index}`)), { ref: false });
  await onStage({ config, server: { respond } }, async (stage) => {
    open(stage);
    await stage.server.seen(({ agent, index }) => agent === `/child-${agents - 1}` && index === 1);
    await latency(stage, `Typing, with ${agents} at work`, (index) => ['x', new RegExp(`› x{${index}}`)]);
    stage.tmux('send-keys', 'C-t');
    await stage.shows(/agents/);
    await latency(stage, `The tree pane, with ${agents} at work`, (index) =>
      index % 2 ? ['End', /^[›→>].*child/m] : ['Home', /^[›→>] \/ /m],
    );
  });
}

await longSession();
await largeTree(1);
await largeTree(AGENTS);
