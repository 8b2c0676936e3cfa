import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { createInterface } from 'node:readline';
import type { Result, SessionEvent } from '../../src/index.ts';
import type { Change } from './upstream.ts';
import { startWorkers } from './workers.ts';

export const PLAN = 'replay-plan.md';
const MYCO = resolve('dist/myco.js');

interface Run {
  checkout: string;
  mycoHome: string;
  env: NodeJS.ProcessEnv;
  changes: Change[];
  frontMatter: { verify: string; setup: string | undefined };
  log: (line: string) => void;
}

/** Runs the built CLI on a plan with one task for each change, in order. The config names the model and nothing else. */
export async function orchestrate({ checkout, mycoHome, env, changes, frontMatter, log }: Run) {
  const workers = await startWorkers(changes);
  try {
    mkdirSync(mycoHome);
    const provider = `[providers.lab]\nprotocol = "messages"\nbase_url = "${workers.url}"`;
    writeFileSync(join(mycoHome, 'config.toml'), `model = "lab/claude-sonnet-5-6"\n${provider}\n`);
    writeFileSync(join(checkout, PLAN), planOf(changes, frontMatter));

    const start = Date.now();
    const myco = spawn(process.execPath, [MYCO, 'orchestrate', PLAN, '--json'], {
      cwd: checkout,
      env: { ...env, MYCO_HOME: mycoHome },
      stdio: ['ignore', 'pipe', 'pipe'],
    });
    const closed = once(myco, 'close');
    createInterface({ input: myco.stderr }).on('line', log);
    let result: Result | undefined;
    for await (const line of createInterface({ input: myco.stdout })) {
      const event = JSON.parse(line) as SessionEvent | Result | { type: 'error' };
      if (event.type === 'result') result = event;
      if (event.type === 'error') log(line);
    }
    await closed;
    workers.rejections.forEach((rejection) => log(`The model server refused a request: ${rejection}`));
    return { result, sentBack: workers.sentBack, seconds: (Date.now() - start) / 1000 };
  } finally {
    await workers.close();
  }
}

function planOf(changes: Change[], frontMatter: Run['frontMatter']): string {
  const settings = Object.entries(frontMatter).flatMap(([key, value]) =>
    value ? [`${key}: ${JSON.stringify(value)}`] : [],
  );
  const tasks = changes.flatMap(({ id, title }, index) => [
    `- [ ] ${id}: ${title}`,
    ...(index > 0 ? [`  - after: ${changes[index - 1]!.id}`] : []),
  ]);
  return ['---', ...settings, '---', ...tasks, ''].join('\n');
}
