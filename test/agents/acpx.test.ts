import { execFile } from 'node:child_process';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { expect, test } from 'vitest';
import { listSessions } from '../../src/index.ts';
import { faultsInFrames, type Frame } from '../support/acp-frames.ts';
import { mark } from '../support/marks.ts';
import { MYCO, Project } from '../support/project.ts';
import { bash, calls, edit, says } from '../support/replies.ts';

const ACPX = join(process.env.AGENTS_FOLDER ?? '', 'node_modules/.bin/acpx');

test('acpx drives `myco acp` through an edit, an approval, a cancel and a reload', async () => {
  const project = await Project.create({
    config: '[approvals]\nask = ["bash"]',
    script: {
      '/': [
        calls(edit({ command: 'create', path: 'new.txt', file_text: 'new\n' })),
        calls(bash(`${mark('slow')}; sleep 600`)),
        says('Reloaded.'),
      ],
    },
  });
  const { dir: cwd, env } = project;
  const flags = [
    '--agent',
    `"${process.execPath}" "${MYCO}" acp`,
    '--approve-all',
    '--ttl',
    '300',
    '--format',
    'json',
    '--json-strict',
  ];
  const acpx = async (...words: string[]) =>
    (await promisify(execFile)(ACPX, [...flags, ...words], { cwd, env })).stdout;
  const framesOf = (stdout: string) =>
    stdout
      .trim()
      .split('\n')
      .map((line) => JSON.parse(line) as Frame);
  // Between prompts, a background process of acpx keeps the agent. It refuses a prompt while it shuts down, which lasts
  // longer than the agent does, so the test stops it and waits until acpx no longer lists it.
  const backgroundPid = async () => (JSON.parse(await acpx('status')) as { pid?: number }).pid;
  const stopAgent = async () => {
    process.kill((await backgroundPid())!, 'SIGTERM');
    await expect.poll(backgroundPid).toBeUndefined();
    await expect.poll(async () => (await listSessions({ cwd, env })).map(({ status }) => status)).toEqual(['done']);
  };

  await acpx('sessions', 'new');
  const turn = acpx('prompt', 'Write it, and take long.');
  const command = await project.marked('slow');
  await acpx('cancel');
  const first = await turn;
  expect(first).toMatch(/"type":"diff"[^]*session\/request_permission[^]*"stopReason":"cancelled"/);
  expect([project.read('new.txt'), command.isRunning()]).toEqual(['new\n', false]);
  await stopAgent();

  const second = await acpx('prompt', 'Go on.');
  expect(second).toMatch(/session\/(load|resume)[^]*"stopReason":"end_turn"/);
  expect(project.requests('/')[2]!.text).toMatch(/Write it[^]*Go on/);
  expect([first, second].map(framesOf).flatMap(faultsInFrames)).toEqual([]);
  await stopAgent();
});
