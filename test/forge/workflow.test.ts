import { spawnSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { REPOSITORY } from '../support/build.ts';
import { needs } from '../support/processes.ts';

test('the workflow in the docs passes actionlint', (context) => {
  needs('actionlint', context);
  const input = /^```yaml\n([^]+?)^```/m.exec(readFileSync(join(REPOSITORY, 'docs/forges.md'), 'utf8'))?.[1];
  expect(input).toContain('--pr');
  expect(spawnSync('actionlint', ['-'], { input, encoding: 'utf8' })).toMatchObject({ stdout: '', status: 0 });
});
