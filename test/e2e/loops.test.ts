import { expect, test } from 'vitest';
import type { SeenRequest } from '../support/model-server/index.ts';
import { Project } from '../support/project.ts';
import { bash, calls, never, says, spawn, wait } from '../support/replies.ts';

const WARNING = 'You are in a loop';
const warned = (requests: SeenRequest[]) => requests.map(({ text }) => text.split(WARNING).length - 1);

test('a child that loops on noisy output is warned and stopped, while its parent may wait as often as it likes', async () => {
  const noisy = 'date +%T.%N; echo "pid $$"; mktemp -u; seq 20000; exit 1';
  const respond = async ({ agent, index }: SeenRequest) => {
    if (agent === '/a') return project.request('/', 13).then(() => calls(bash(noisy)));
    if (index === 0) return calls(spawn('a'));
    return index < 13 ? calls(wait({ timeout_seconds: 0.01 })) : says('Over.');
  };
  const project: Project = await Project.create({ server: { respond } });
  expect((await project.prompt()).code).toBe(0);
  expect(warned(project.requests('/a'))).toEqual([0, 0, 0, 0, 0, 1, 1, 1, 1, 1]);
  expect(project.requests('/').at(-1)!.news).toMatch(/Looping: .*seq 20000/);
  expect(warned(project.requests('/'))).not.toContain(1);
});

test('a poll that sleeps is pointed to `wait` and `until`, and neither compactions nor a kill change its count', async () => {
  let [turns, hasHung] = [0, false];
  const respond = ({ purpose }: SeenRequest) => {
    if (purpose === 'compact') return says('Notes.');
    if (turns === 20 && !hasHung) return ((hasHung = true), never());
    turns++;
    return calls(bash('sleep 0; seq 1500'));
  };
  const project = await Project.create({
    config: '[models."lab/claude-sonnet-5-6"]\ncontext_window = 16000\nmax_output_tokens = 2000',
    server: { respond },
  });
  await project.kill(['-p', 'Go.'], () => expect.poll(() => hasHung).toBe(true));
  const { code, result } = await project.resume();
  expect([code, result.error?.code, turns]).toEqual([1, 'Looping', 25]);
  expect(project.requests('/').filter(({ purpose }) => purpose === 'compact').length).toBeGreaterThan(2);
  const log = await project.command('logs');
  expect(log.match(/You are in a loop.*/g)).toEqual([expect.stringMatching(/`wait`.*`until /)]);
});
