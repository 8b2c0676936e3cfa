import { createHash } from 'node:crypto';
import { readdirSync } from 'node:fs';
import { Home, setUpMyco } from './contenders.ts';
import { atLeast, atMost, round } from './figures.ts';
import { measure, sum } from './measure.ts';
import { withModel, type Answer, type Asked, type Body, type Script } from './model.ts';

const [LAYERS, WIDTH, FILES] = [10, 10, 5000];
const CALL_MS = 2000;
const CRITICAL_SECONDS = (LAYERS * 3 * CALL_MS) / 1000;

const BYTES_A_TOKEN = 4;
const LOOK_BACK = 20;
const SMALLEST_ENTRY = 1024;

const report = { name: 'report', input: { status: 'done', summary: 'Done.' } };

/** Resolves with how long it took. Each task must add a file. Workers and gates are sandboxed. */
async function orchestrate(plan: string, jobs: number, config: string, files: number, script: Script): Promise<number> {
  const sources = Array.from({ length: files }, (_, index): [string, string] => [
    `src/${index % 100}/${index}.js`,
    `export const value = ${index};\n`.repeat(20),
  ]);
  const home = new Home({ ...Object.fromEntries(sources), 'plan.md': plan });
  const { seconds } = await withModel(script, (url) =>
    measure(setUpMyco(home, url, `sandbox.mode = "on"\n${config}`)('orchestrate', 'plan.md', '-j', String(jobs))),
  );
  const landed = readdirSync(home.cwd).filter((name) => name.endsWith('.txt')).length;
  home.remove();
  if (landed !== plan.match(/\[ \]/g)?.length) throw new Error(`The files of only ${landed} tasks have landed.`);
  return seconds;
}

/** Each task waits for two of the layer before, so that in the end it waits for all. */
function layered(gate: string, config = ''): Promise<number> {
  const tasks = Array.from({ length: LAYERS * WIDTH }, (_, index) => {
    const [layer, column] = [Math.floor(index / WIDTH), index % WIDTH];
    const after = layer > 0 ? `  - after: t${layer - 1}-${column}, t${layer - 1}-${(column + 1) % WIDTH}\n` : '';
    return `- [ ] t${layer}-${column}: Add a file\n${after}`;
  });
  return orchestrate(`---\nverify: "${gate}"\n---\n${tasks.join('')}`, WIDTH, config, FILES, ({ agent, results }) => {
    const command = ['cat src/0/0.js', `echo ${agent} > .${agent}.txt`][results.length];
    return { calls: [command ? { name: 'bash', input: { command } } : report], delayMs: CALL_MS };
  });
}

export async function layeredPlan(): Promise<void> {
  const seconds = await layered('true');
  atMost(
    "A plan of 100 tasks: makespan, to its critical path's model time",
    seconds / CRITICAL_SECONDS,
    1.15,
    `${round(seconds)} and ${CRITICAL_SECONDS} s`,
  );
}

export async function batching(): Promise<void> {
  const [on, off] = [await layered('sleep 1'), await layered('sleep 1', 'orchestrate.batch = 1')];
  atMost(
    'The same with a 1 s gate: makespan, to that without batching',
    on / off,
    0.7,
    `${round(on)} and ${round(off)} s`,
  );
}

export async function caching(): Promise<void> {
  const tasks = Array.from({ length: 20 }, (_, index) => `- [ ] t${index}: Add a file\n`);
  const context = 'A sentence of the context, for everyone. '.repeat(1000);
  const cache = new Set<string>();
  const usages: Record<string, number>[] = [];
  const openings: typeof usages = [];
  const script = ({ body, agent, results }: Asked): Answer => {
    const { usage, entries } = throughCache(body, cache);
    usages.push(usage);
    if (results.length === 0) openings.push(usage);
    const calls = [results.length < 9 ? { name: 'bash', input: { command: `seq 300 | tee .${agent}.txt` } } : report];
    return { calls, usage, delayMs: 300, onStart: () => entries.forEach((entry) => cache.add(entry)) };
  };
  await orchestrate(`---\nverify: "true"\n---\n# Plan\n\n${context}\n\n${tasks.join('')}`, 20, '', 0, script);
  const percentRead = (some: typeof usages): number =>
    (100 * sum(some.map((usage) => usage.cache_read_input_tokens ?? 0))) /
    sum(some.flatMap((usage) => Object.values(usage)));
  // Each worker's own later turns would nearly make the target, so it is the first requests that show sharing.
  const detail = `${usages.length} requests. Of the workers' first ones alone, ${round(percentRead(openings))}%`;
  atLeast('20 workers with a shared context: input read from the cache, %', percentRead(usages), 85, detail);
}

/** Anthropic's rules: an entry ends at a marker, is found within 20 blocks before one, and can be read once its reply has started. */
function throughCache(
  { tools = [], system = [], messages = [] }: Body,
  cache: Set<string>,
): { usage: Record<string, number>; entries: string[] } {
  const blocks = [...tools, ...system, ...messages.flatMap(({ content }) => (Array.isArray(content) ? content : []))];
  const hash = createHash('sha256');
  let tokens = 0;
  const prefixes = blocks.map((block) => {
    const json = JSON.stringify({ ...block, cache_control: undefined });
    tokens += Math.ceil(json.length / BYTES_A_TOKEN);
    return {
      key: hash.update(json).copy().digest('hex'),
      tokens,
      isMarked: 'cache_control' in block && tokens >= SMALLEST_ENTRY,
    };
  });
  const isInReach = (index: number): boolean =>
    prefixes.slice(index, index + LOOK_BACK).some(({ isMarked }) => isMarked);
  const read = prefixes.findLast(({ key }, index) => cache.has(key) && isInReach(index))?.tokens ?? 0;
  const marked = prefixes.filter(({ isMarked }) => isMarked);
  const cached = marked.at(-1)?.tokens ?? 0;
  return {
    usage: { input_tokens: tokens - cached, cache_read_input_tokens: read, cache_creation_input_tokens: cached - read },
    entries: marked.map(({ key }) => key),
  };
}
