import { join } from 'node:path';
import { expect, test } from 'vitest';
import { Project } from '../support/project.ts';
import { says } from '../support/replies.ts';
import { writeFiles } from '../support/scratch.ts';

/** Deprecates a name as a later Node would, and tells of Node's fetch and of the segmenter that string-width makes as it loads. */
const PROBE = `
const tell = (words) => require('node:fs').appendFileSync(process.env.OUT + '/told', words + '\\n');
Object.defineProperty(require('node:fs'), 'lchown', { enumerable: false, get: () => tell('deprecated name') });
process.on('exit', () => process.moduleLoadList.some((name) => name.includes('undici')) && tell('fetch'));
Intl.Segmenter = class extends Intl.Segmenter { told = tell('segmenter') };`;

test('a command reads no part of Node that it does not use, and measures text only for a table', async () => {
  const project = await Project.create({ script: { '/': [says('Hello.')] } });
  writeFiles(project.out, { 'probe.cjs': PROBE, told: '' });
  const env = { NODE_OPTIONS: `--require "${join(project.out, 'probe.cjs')}"` };
  expect((await project.run(['-p', 'Hi'], { env })).stdout).toBe('Hello.\n');
  expect((await project.run(['tree', '--json'], { env })).code).toBe(0);
  expect(project.sign('told')).toBe('');
  await project.run(['tree'], { env });
  expect(project.sign('told')).toMatch(/^segmenter\n?$/);
});
