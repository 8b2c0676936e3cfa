import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { entrySchema, type Entry } from '../src/rollout/records.ts';
import { REPOSITORY } from './support/build.ts';

/** The files that may write each type of record. Other code calls one of them. */
const OWNERS: Record<Entry['type'], string[]> = {
  'agent.ended': ['src/supervisor/agent-records.ts'],
  'agent.paused': ['src/supervisor/agent-records.ts'],
  'agent.restarted': ['src/supervisor/agent-records.ts'],
  'agent.retry': ['src/actors/model-request.ts'],
  'agent.spawned': ['src/supervisor/agent-records.ts'],
  'agent.started': ['src/supervisor/agent-records.ts'],
  'agent.state': ['src/supervisor/agent-records.ts'],
  'approval.decided': ['src/supervisor/approvals.ts'],
  'approval.requested': ['src/supervisor/approvals.ts'],
  check: ['src/workspace/plan-commands.ts'],
  compacted: ['src/actors/compact.ts'],
  'external.session': ['src/workers/acp/connection.ts'],
  'external.usage': ['src/workers/acp/usage-meter.ts'],
  'fleet.ended': ['src/session/records.ts'],
  'host.restarted': ['src/session/session.ts'],
  'host.status': ['src/session/session.ts'],
  'job.ended': ['src/tool-runtime/jobs.ts'],
  'job.started': ['src/tool-runtime/jobs.ts'],
  mail: ['src/mailbox/mailboxes.ts'],
  'mail.withdrawn': ['src/mailbox/mailboxes.ts'],
  meta: ['src/session/records.ts'],
  notice: ['src/rollout/rollout.ts'],
  'outage.began': ['src/limits/outages.ts'],
  'outage.ended': ['src/limits/outages.ts'],
  'plan.advanced': ['src/workspace/merge/merge-queue.ts'],
  'plan.changed': ['src/orchestrator/records.ts'],
  'plan.checked': ['src/orchestrator/records.ts'],
  'plan.commissioned': ['src/orchestrator/records.ts'],
  'plan.ended': ['src/orchestrator/records.ts'],
  'plan.evidence': ['src/orchestrator/records.ts'],
  'plan.extended': ['src/orchestrator/records.ts'],
  'plan.reopened': ['src/orchestrator/records.ts'],
  'plan.started': ['src/orchestrator/records.ts'],
  'pr.published': ['src/session/pull-request/publish.ts'],
  'pr.pushing': ['src/session/pull-request/publish.ts'],
  'pr.replied': ['src/session/pull-request/replies.ts'],
  'pr.replying': ['src/session/pull-request/replies.ts'],
  prefix: ['src/workers/builtin/backend.ts'],
  // The mailbox turns mail into a prompt. A nudge or a warning of a loop is not mail, and comes from the agent's thread.
  prompt: [
    'src/actors/break-loop.ts',
    'src/actors/think.ts',
    'src/mailbox/mailboxes.ts',
    'src/workers/acp/worker.ts',
    'src/workers/recap.ts',
  ],
  reply: ['src/actors/think.ts', 'src/workers/acp/transcriber.ts'],
  'request.released': ['src/limits/budget.ts'],
  'request.reserved': ['src/limits/budget.ts'],
  session: ['src/session/start.ts'],
  'session.drafted': ['src/session/control/handlers.ts'],
  'session.ended': ['src/session/records.ts'],
  'session.resumed': ['src/session/records.ts'],
  'session.retuned': ['src/session/control/handlers.ts'],
  summarised: ['src/actors/compact.ts'],
  'task.asked': ['src/task/records.ts'],
  'task.ended': ['src/task/records.ts'],
  'task.evidence': ['src/task/records.ts'],
  'task.held': ['src/task/records.ts'],
  'task.moved': ['src/task/records.ts'],
  'task.phase': ['src/task/records.ts'],
  'task.reported': ['src/task/records.ts'],
  'task.retried': ['src/task/records.ts'],
  'task.returned': ['src/task/records.ts'],
  'task.saved': ['src/task/records.ts'],
  'task.started': ['src/task/records.ts'],
  'tool.intent': ['src/actors/act.ts', 'src/workers/acp/transcriber.ts'],
  // An agent answers its own calls. A move to another folder fails the stale calls before any agent runs.
  'tool.result': ['src/actors/context.ts', 'src/session/relocation.ts', 'src/workers/acp/transcriber.ts'],
};

const sources = ['cli', 'src']
  .flatMap((top) =>
    readdirSync(join(REPOSITORY, top), { recursive: true, encoding: 'utf8' }).map((name) => join(top, name)),
  )
  .filter((file) => file.endsWith('.ts'))
  .sort()
  .map((file) => ({ file, code: readFileSync(join(REPOSITORY, file), 'utf8') }));

const filesMatching = (pattern: RegExp) => sources.filter(({ code }) => pattern.test(code)).map(({ file }) => file);

test('each type of record is written only by its owners', () => {
  const types = entrySchema.options.map(({ shape }) => shape.type.value);
  // An object literal with that `type`, but not a type such as `Extract<Entry, { type: 'mail' }>`.
  const literal = (type: string) =>
    new RegExp(`\\btype: '${type.replace('.', '\\.')}'(,| as const| }(?![>|]|\\)[^;]))`);
  const writers = types.map((type) => [type, filesMatching(literal(type))]);
  expect(Object.fromEntries(writers)).toEqual(OWNERS);
});

test('only the supervisor takes the writable view of a live agent', () => {
  const folders = filesMatching(/\bwritable\b[^;]*from '[^']*\/registry\.ts'/).map((file) => join(file, '..'));
  expect(new Set(folders)).toEqual(new Set(['src/supervisor']));
});
