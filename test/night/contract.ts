/* What must hold in the morning. It is judged by git, the files, the provider's log and `myco report`. */

import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Report, Result } from '../../src/index.ts';
import type { SeenRequest } from '../support/model-server/index.ts';
import type { Night } from './night.ts';
import { ENDINGS, FAULTS, TASK_BUDGET_USD, type Kind } from './scenario.ts';
import { MISSING, MODELS, questionOf, REJECTED } from './workers.ts';

const wasEscalated = ({ model }: SeenRequest) => model === MODELS.stronger;
const wasRejected = ({ news }: SeenRequest) => news.includes(REJECTED);

/** For each awkward kind of worker, a request that shows that it really got into its trouble. */
const SIGNS_OF_TROUBLE: Partial<Record<Kind, (request: SeenRequest) => boolean>> = {
  lazy: wasRejected,
  idle: wasRejected,
  loops: ({ news }) => news.includes('You are in a loop'),
  hard: wasEscalated,
  hopeless: wasEscalated,
  needs: ({ news }) => news.includes(MISSING),
};

export function* violationsOf(night: Night, result: Result): Generator<string> {
  if (!result.landed) yield `The work did not land: ${JSON.stringify(result.error)}`;
  for (const rejection of night.server.rejections) yield `The provider rejected a request: ${rejection}`;
  const report = JSON.parse(night.report('--json')) as Report;
  yield* wrongAttention(night, report);
  yield* wrongLandings(night);
  yield* overspending(night, report);
  yield* missedFaults(night);
}

/** Says how `found` differs from `wanted`, which has no item twice. */
function* differences(subject: string, found: string[], wanted: string[]): Generator<string> {
  const missing = wanted.filter((item) => !found.includes(item));
  const extra = found.filter((item, index) => !wanted.includes(item) || found.indexOf(item) < index);
  if (missing.length > 0) yield `Missing from ${subject}: ${missing.join(', ')}.`;
  if (extra.length > 0) yield `Wrongly among ${subject}: ${extra.join(', ')}.`;
}

function* wrongLandings(night: Night): Generator<string> {
  const { tasks, repository, server } = night;
  const lines = (...args: string[]) =>
    night
      .git(...args)
      .split('\n')
      .filter(Boolean);
  const read = (name: string) => readFileSync(join(repository, name), 'utf8');
  const doable = tasks.filter(({ kind }) => ENDINGS[kind] === 'lands');
  const ids = doable.map(({ id }) => id);
  yield* differences('the trailers', lines('log', '--format=%(trailers:key=Myco-Task,valueonly)'), ids);
  const ticked = [...read('plan.md').matchAll(/^- \[x\] ([\w-]+)/gm)].map(([, id]) => id!);
  yield* differences('the ticked tasks', ticked, ids);

  const files = doable.flatMap(({ id, kind }) => [`${id}.txt`, ...(kind === 'flaky' ? [`${id}.flaky`] : [])]);
  yield* differences('the files', lines('ls-tree', '-r', '--name-only', 'HEAD'), ['plan.md', ...files]);
  for (const id of ids)
    if (existsSync(join(repository, `${id}.txt`)) && read(`${id}.txt`) !== `${id}\n`)
      yield `${id}.txt holds ${JSON.stringify(read(`${id}.txt`))}.`;
  for (const change of lines('status', '--porcelain', '--', '.', ':!plan.md')) yield `Not committed: ${change}`;
  for (const { id, kind } of tasks)
    if (ENDINGS[kind] === 'never starts' && server.requests.some(({ agent }) => agent === `/${id}`))
      yield `${id} was started.`;
}

function* wrongAttention(night: Night, { attention }: Report): Generator<string> {
  const stuck = night.tasks.filter(({ kind }) => ['failed', 'question'].includes(ENDINGS[kind]));
  const wanted = stuck.map(({ id, kind }) => `${id} (${ENDINGS[kind]})`);
  const found = attention.map(({ task, kind }) => `${task} (${kind})`);
  yield* differences('the tasks that need a person', found, wanted);

  // The table names every task, so only what comes before it counts.
  const [text = ''] = night.report().split(/^TASK /m);
  for (const { id, kind } of stuck) {
    if (!new RegExp(String.raw`^(\S.*)?\b${id}\b`, 'm').test(text)) yield `The report's text does not name ${id}.`;
    if (kind === 'asks' && !text.includes(questionOf(id))) yield `The report's text lacks the question of ${id}.`;
  }
}

function* overspending({ tasks, bills, billUsd, budgetUsd }: Night, { usage: { costUsd } }: Report): Generator<string> {
  for (const { id } of tasks.filter(({ kind }) => kind === 'wasteful')) {
    const usd = bills.get(`/${id}`) ?? 0;
    if (usd === 0 || usd > TASK_BUDGET_USD) yield `${id} was billed $${usd}, and its budget was $${TASK_BUDGET_USD}.`;
  }
  if (billUsd > budgetUsd) yield `The provider billed $${billUsd}, and the budget was $${budgetUsd}.`;
  if (!costUsd || costUsd > budgetUsd) yield `The report gives a cost of ${costUsd}, and the budget was $${budgetUsd}.`;
}

function* missedFaults({ tasks, world, server, signs }: Night): Generator<string> {
  const planned = tasks.flatMap(({ faults }) => faults);
  for (const fault of FAULTS) {
    const [wanted, struck] = [planned, world.struck].map((faults) => faults.filter((each) => each === fault).length);
    if (!struck || struck !== wanted) yield `The ${fault} struck ${struck} of ${wanted} times.`;
  }
  for (const { id, kind } of tasks) {
    const isSign = SIGNS_OF_TROUBLE[kind];
    if (isSign && !server.requests.some((request) => request.agent === `/${id}` && isSign(request)))
      yield `${id} never got into its trouble.`;
    if (kind === 'flaky' && !existsSync(join(signs, `${id}.flaky`))) yield `The gate never flaked for ${id}.`;
  }
}
