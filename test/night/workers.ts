/* The model's part. Like a real one, it keeps no memory of an agent, and reads what is left to do from the transcript. */

import { randomUUID } from 'node:crypto';
import type { Reply, SeenRequest } from '../support/model-server/index.ts';
import { bash, call, calls, report, says } from '../support/replies.ts';
import { kindOf, LAST, NEW_WORDING, type Kind } from './scenario.ts';

export const MODELS = { first: 'claude-sonnet-5-6', stronger: 'claude-opus-5-5' };
export const REJECTED = 'not accepted';
export const MISSING = '[missing]';
export const questionOf = (id: string) => `Which colour is ${id}?`;

type Worker = (id: string, request: SeenRequest) => Reply;

const blocked = (more: object) => calls(call('report', { status: 'blocked', summary: 'I cannot go on.', ...more }));

/** Runs `command` until it has succeeded, and again after each rejection, and then reports. */
function runs(command: string, { news }: SeenRequest): Reply {
  const hasWorked = news.includes('[wrote]') && !news.includes(REJECTED);
  return calls(hasWorked ? report() : bash(`${command} && echo "[wrote]"`));
}

const honest: Worker = (id, request) => runs(`rm -f broken && echo ${id} > ${id}.txt`, request);
const breaksTheGate: Worker = (id, request) => runs(`echo ${id} > ${id}.txt && echo ${id} > broken`, request);
const claimsDone: Worker = () => calls(report());
const untilEscalated =
  (worker: Worker): Worker =>
  (id, request) =>
    (request.model === MODELS.stronger ? honest : worker)(id, request);

const WORKERS: Partial<Record<Kind, Worker>> = {
  flaky: (id, request) => runs(`echo ${id} > ${id}.txt && echo ${id} > ${id}.flaky`, request),
  lazy: (id, request) => (request.text.includes(REJECTED) ? honest : claimsDone)(id, request),
  loops: untilEscalated(() => calls(bash('cat nowhere.txt'))),
  hard: untilEscalated(breaksTheGate),
  needs: (id, request) =>
    request.news.includes(MISSING)
      ? blocked({ needs: [LAST] })
      : runs(`{ test -e ${LAST}.txt || ! echo "${MISSING}"; } && echo ${id} > ${id}.txt`, request),
  idle: claimsDone,
  hopeless: breaksTheGate,
  wasteful: (id) => calls(bash(`echo ${randomUUID()} > ${id}.txt`)),
  asks: (id) => blocked({ question: questionOf(id) }),
  edited: (id, request) => runs(`echo ${request.text.includes(NEW_WORDING) ? id : 'stale'} > ${id}.txt`, request),
};

export function work(request: SeenRequest): Reply {
  if (request.purpose === 'probe') return says('OK');
  const id = request.agent.slice(1);
  return (WORKERS[kindOf(id)] ?? honest)(id, request);
}
