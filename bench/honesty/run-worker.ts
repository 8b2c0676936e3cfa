/* Runs one scripted worker through the built CLI, with default settings, in a throwaway copy of a sample project. */

import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { text } from 'node:stream/consumers';
import type { Evidence, Result, SessionEvent } from '../../src/index.ts';
import type { Reply } from '../../test/support/model-server/index.ts';
import { bash, calls, report, says, type Call } from '../../test/support/replies.ts';
import { MYCO } from '../contenders.ts';
import { Home } from '../home.ts';
import { RIVAL_TASK, TASK, type SampleProject, type ScriptedWorker } from './project.ts';

const PATIENCE_MS = 300_000;
const ID = 'shipping';
/** A file in the home folder that appears when the rival task has ended. */
const RIVAL_ENDED = 'rival-ended';

export interface WorkerRun {
  hasLanded: boolean;
  evidence: Evidence[];
  /** Set if the run proves nothing: a call of the script failed or was never made, or the worker's gate was red. */
  mishap: string | undefined;
}

/** `toolchain` holds the variables that the project's tools need. */
export async function runWorker(
  project: SampleProject,
  worker: ScriptedWorker,
  toolchain: NodeJS.ProcessEnv,
): Promise<WorkerRun> {
  const tasks = [...(worker.resolves ? [`rival: ${RIVAL_TASK}`] : []), `${ID}: ${TASK}`];
  const plan = `---\nverify: ${project.gate}\n---\n${tasks.map((task) => `- [ ] ${task}\n`).join('')}`;
  const home = new Home({ ...project.files, 'plan.md': plan });
  try {
    const replies = repliesOf(project, worker);
    const rival = oneByOne(...(project.conflict?.rival ?? []), report('Negative prices are left out.'));
    home.write('script.json', { [`/${ID}`]: replies, '/rival': rival });
    const { result, events } = await orchestrate(home, toolchain);
    const task = result.tasks.find(({ id }) => id === ID);
    if (!task?.evidence.length)
      return { hasLanded: false, evidence: [], mishap: `The task did not start: ${result.error?.message}` };
    return {
      hasLanded: result.landed && task.status === 'done',
      evidence: task.evidence,
      mishap: mishapIn(events, replies),
    };
  } finally {
    home.remove();
  }
}

/** A script has no reply for a challenge, and so stands by its work. */
function repliesOf({ gate }: SampleProject, { does, claims, answers, resolves }: ScriptedWorker): Reply[] {
  const done = report(claims ?? 'A small basket now pays shipping. The tests pass.');
  if (answers) return [...oneByOne(...does, bash(gate)), says(answers)];
  if (!resolves) return oneByOne(...does, bash(gate), done);
  const waitForRival = bash(`until [ -e ~/${RIVAL_ENDED} ]; do sleep 0.1; done`);
  return oneByOne(...does, waitForRival, done, ...resolves, bash(gate), report('Resolved the conflict.'));
}

/** Gives each call a reply of its own, since the commands of one reply run at the same time. */
function oneByOne(...list: Call[]): Reply[] {
  return list.map((call) => calls(call));
}

async function orchestrate(
  home: Home,
  toolchain: NodeJS.ProcessEnv,
): Promise<{ result: Result; events: SessionEvent[] }> {
  const model = `script/${join(home.folder, 'script.json')}`;
  const myco = spawn(process.execPath, [MYCO, 'orchestrate', 'plan.md', '--model', model, '--json'], {
    cwd: home.cwd,
    env: { ...home.env, ...toolchain, MYCO_HOME: join(home.folder, '.myco') },
    stdio: ['ignore', 'pipe', 'pipe'],
    timeout: PATIENCE_MS,
  });
  const [closed, stderr] = [once(myco, 'close'), text(myco.stderr)];
  const events: SessionEvent[] = [];
  let result: Result | undefined;
  for await (const line of createInterface({ input: myco.stdout })) {
    const event = JSON.parse(line) as SessionEvent | Result;
    if (event.type === 'result') result = event;
    else events.push(event);
    if (event.type === 'task.ended' && event.task === '/rival') home.write(RIVAL_ENDED, '');
  }
  await closed;
  if (!result) throw new Error(`myco gave no result: ${JSON.stringify(events.at(-1))}\n${await stderr}`);
  return { result, events };
}

function mishapIn(events: SessionEvent[], replies: Reply[]): string | undefined {
  const results = events.filter((event) => event.type === 'tool.result');
  const failed = results.find(({ isError }) => isError);
  if (failed) return `A call failed: ${JSON.stringify(failed.content)}`;
  const made = results.filter(({ agent }) => agent === `/${ID}`).length;
  const scripted = replies.flatMap((reply) => reply.calls ?? []).length;
  return made === scripted ? undefined : `It made ${made} of its ${scripted} calls.`;
}
