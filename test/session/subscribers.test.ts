import { expect, test } from 'vitest';
import type { DraftDelta, SessionEvent } from '../../src/index.ts';
import { startPrompt } from '../support/library.ts';
import { KEY, Project } from '../support/project.ts';
import { bash, calls, says, spawn, wait } from '../support/replies.ts';

const textOf = (deltas: DraftDelta[], agent: string) =>
  deltas.flatMap((delta) => (delta.agent === agent ? delta.text : [])).join('');

test("two subscribers get the events and text of a child on a shard, and one's leaving does not affect the other", async () => {
  const project = await Project.create({
    script: {
      '/': [calls(spawn('a')), calls(wait()), says('Done.')],
      // The last letter could be the start of a key.
      '/a': [{ text: 'First of two replies', ...calls(bash('true')) }, says(`The key is ${KEY}, yes`)],
    },
  });
  const all: SessionEvent[] = [];
  const run = await startPrompt({ cwd: project.dir, env: project.env, prompt: 'Go.', onEvent: (e) => all.push(e) });
  const [stays, leaves] = [0, 1].map(() => ({ events: [] as SessionEvent[], deltas: [] as DraftDelta[] }));
  const leave = run.subscribe({
    onText: (delta) => leaves!.deltas.push(delta),
    onEvent(event) {
      leaves!.events.push(event);
      if (event.type === 'reply' && event.agent === '/a') leave();
    },
  });
  run.subscribe({ onText: (delta) => stays!.deltas.push(delta), onEvent: (event) => stays!.events.push(event) });
  expect((await run.result).status).toBe('done');

  expect(run.tree().agents.find(({ path }) => path === '/a')?.thread).toBeGreaterThan(0);
  expect(textOf(stays!.deltas, '/a')).toBe('First of two repliesThe key is [redacted key], yes');
  expect(textOf(stays!.deltas, '/')).toBe('Done.');
  expect(textOf(leaves!.deltas, '/a')).toBe('First of two replies');
  expect(leaves!.events.at(-1)).toMatchObject({ type: 'reply', agent: '/a' });
  expect(stays!.events.slice(0, leaves!.events.length)).toEqual(leaves!.events);
  expect(all.slice(-stays!.events.length)).toEqual(stays!.events);
  expect([all[0]?.type, stays!.events.at(-1)?.type]).toEqual(['session', 'session.ended']);
});

test.each(['option', 'onEvent', 'onText'])('a listener that throws stops the run, resumably (%s)', async (kind) => {
  const project = await Project.create({ script: { '/': [{ text: 'Hello.', ...calls(bash('sleep 600')) }] } });
  const fail = () => {
    throw new Error('The listener is broken.');
  };
  const onEvent = kind === 'option' ? fail : undefined;
  const run = await startPrompt({ cwd: project.dir, env: project.env, prompt: 'Go.', onEvent });
  if (!onEvent) run.subscribe({ [kind]: fail });
  const error = { message: expect.stringContaining('The listener is broken.') };
  expect(await run.result).toMatchObject({ status: 'failed', resumable: true, error });
});
