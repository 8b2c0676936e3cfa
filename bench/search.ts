import { execFileSync } from 'node:child_process';
import {
  copyFileSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  realpathSync,
  rmSync,
  statSync,
} from 'node:fs';
import { cpus, loadavg, tmpdir } from 'node:os';
import { dirname, join, resolve } from 'node:path';
import { parseArgs } from 'node:util';
import { loadConfig } from '../src/config/config.ts';
import { locate } from '../src/config/locations.ts';
import { SearchEngine, type Query, type Searcher } from '../src/search/engine.ts';
import { localShell } from '../src/search/live/shell.ts';
import { MODEL_FOLDER } from '../test/support/model-folder.ts';
import { processesWith } from '../test/support/process-table.ts';

/* Index time, query time and memory on real code: 5,000 source files of the packages in the lockfile. Linux only. */

const FILES = 5000;
const RUNS = 7;
const { values } = parseArgs({ options: { embed: { type: 'string', default: String(FILES) } } });
const embedded = Number(values.embed);

const home = realpathSync(mkdtempSync(join(tmpdir(), 'myco-bench-')));
const folder = join(home, 'tree');
const env = { PATH: process.env.PATH, HOME: home };

/** The files to embed go in `a`, and the rest in `b`. */
function plant(): number {
  const sources = readdirSync('node_modules', { recursive: true, encoding: 'utf8' })
    .filter((name) => /^[^.].*\.(js|ts|md)$/.test(name))
    .sort()
    .map((name) => ({ name, stats: statSync(join('node_modules', name)) }))
    .filter(({ stats }) => stats.isFile() && stats.size > 200 && stats.size < 20_000);
  let bytes = 0;
  for (let index = 0; index < FILES; index++) {
    const { name, stats } = sources[Math.floor((index * sources.length) / FILES)]!;
    const copy = join(
      folder,
      (index * embedded) % FILES < embedded ? 'a' : 'b',
      name.replaceAll('node_modules', 'deps'),
    );
    mkdirSync(dirname(copy), { recursive: true });
    copyFileSync(join('node_modules', name), copy);
    bytes += stats.size;
  }
  execFileSync('git', ['init', '--quiet'], { cwd: folder, env });
  return bytes;
}

function start(): SearchEngine {
  const locations = locate(folder, env);
  const config = loadConfig(locations, env, { search: { model_dir: MODEL_FOLDER } });
  const program = resolve('dist/search.js');
  return new SearchEngine({ config, locations, program, knowledge: async () => [], onProgress: () => undefined });
}

function usage(): string {
  const { pid } = processesWith('HOME', home).find(({ command }) => command.includes('dist/search.js'))!;
  const status = readFileSync(`/proc/${pid}/status`, 'utf8');
  const megabytes = (field: string): number =>
    Math.round(Number(new RegExp(`${field}:\\s+(\\d+)`).exec(status)?.[1]) / 1024);
  const [user, system] = readFileSync(`/proc/${pid}/stat`, 'utf8').split(' ').slice(13, 15).map(Number);
  return `${megabytes('VmRSS')} MB (peak ${megabytes('VmHWM')}), ${((user! + system!) / 100).toFixed(1)} s of CPU so far`;
}

async function step(name: string, work: () => Promise<object>): Promise<void> {
  const began = performance.now();
  const result = JSON.stringify(await work());
  console.log(`${name}: ${((performance.now() - began) / 1000).toFixed(1)} s, ${result}, ${usage()}`);
}

async function time(engine: SearchEngine, query: Query): Promise<void> {
  const times: number[] = [];
  let found = 0;
  for (let run = 0; run < RUNS; run++) {
    const began = performance.now();
    found = (await engine.search(user, query)).hits.length;
    times.push(performance.now() - began);
  }
  console.log(
    `${query.mode} "${query.query}": median ${times.sort((a, b) => a - b)[RUNS >> 1]!.toFixed(0)} ms, ${found} hits`,
  );
}

const user: Searcher = { folder, userHome: home, shell: localShell(env), isConfined: false, registerHint: '' };
console.log(
  `${FILES} files, ${(plant() / 1e6).toFixed(1)} MB; ${cpus().length} cores of ${cpus()[0]?.model}; Node ${process.version}`,
);
let engine = start();
try {
  await step('Full-text index', () => engine.register(user));
  await time(engine, { mode: 'text', query: 'AbortController' });
  await time(engine, { mode: 'files', query: 'zoderrors' });
  await time(engine, { mode: 'symbols', query: 'retry' });
  await time(engine, { mode: 'indexed', query: 'retry request timeout' });

  await engine.drop(user);
  await engine.close();
  engine = start();
  const { folder: part } = await engine.register(user, 'a');
  await step('Embed', () => engine.embed(part));
  await time(engine, { mode: 'semantic', query: 'give up when the other side stays silent' });

  await engine.close();
  engine = start();
  await step('The same in a new process, from the cache', () => engine.embed(part));
  console.log(`Load average: ${loadavg()[1]!.toFixed(1)}`);
} finally {
  await engine.close();
  rmSync(home, { recursive: true, force: true });
}
