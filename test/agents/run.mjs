// Installs the real adapters and `acpx` outside the repository, and runs their tests where there is no network but loopback.
// `--install` only installs, and prints the folder. Any other argument goes to Vitest.
import { spawnSync } from 'node:child_process';
import { existsSync, mkdirSync, writeFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';

const PACKAGES = {
  acpx: '0.19.1',
  '@agentclientprotocol/claude-agent-acp': '0.117.1',
  '@agentclientprotocol/codex-acp': '2.13.0',
};
const OLDEST_NODE = 22;
const LOOPBACK_ONLY = [
  ...(process.getuid() === 0 ? [] : ['--map-root-user']),
  '--net',
  'sh',
  '-c',
  'ip link set lo up && exec "$@"',
  'sh',
];

const cache = process.env.XDG_CACHE_HOME ?? join(homedir(), '.cache');
const folder = process.env.AGENTS_FOLDER ?? join(cache, 'myco-test-agents', Object.values(PACKAGES).join('-'));
const args = process.argv.slice(2);

function run(program, words, env = process.env) {
  const { status } = spawnSync(program, words, { stdio: 'inherit', env });
  if (status !== 0) process.exit(status ?? 1);
}

function install() {
  const done = join(folder, 'installed');
  if (existsSync(done)) return;
  mkdirSync(folder, { recursive: true });
  const packages = Object.entries(PACKAGES).map(([name, version]) => `${name}@${version}`);
  const quiet = ['--no-audit', '--no-fund', '--loglevel=error'];
  run('npm', ['install', '--ignore-scripts', '--save-exact', ...quiet, '--prefix', folder, ...packages]);
  writeFileSync(done, '');
}

function whatIsMissing() {
  if (Number.parseInt(process.versions.node) < OLDEST_NODE) return `Node ${OLDEST_NODE} or later`;
  if (spawnSync('unshare', [...LOOPBACK_ONLY, 'true']).status !== 0)
    return 'a network namespace, by `unshare` and `ip`';
  return spawnSync('bwrap', ['--version']).status === 0 ? undefined : 'bubblewrap';
}

if (args.includes('--install')) {
  install();
  console.log(folder);
  process.exit(0);
}
const missing = whatIsMissing();
if (missing) {
  console.error(`${process.env.CI ? 'Failed' : 'Skipped'}: the tests of real agents need ${missing}.`);
  process.exit(process.env.CI ? 1 : 0);
}
install();
const vitest = [process.execPath, 'node_modules/vitest/vitest.mjs', 'run', '--config', 'test/agents/vitest.config.ts'];
run('unshare', [...LOOPBACK_ONLY, ...vitest, ...args], { ...process.env, AGENTS_FOLDER: folder });
