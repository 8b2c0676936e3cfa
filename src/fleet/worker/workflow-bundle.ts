/* The workflow, bundled for Temporal's sandbox. Bundling takes seconds, so the last result is kept for the next fleet worker to start. */
import { createHash } from 'node:crypto';
import { readFileSync, renameSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { bundleWorkflowCode, type Logger } from '@temporalio/worker';
import { orElse } from '../../core/errors.ts';
import { runtimeFolder } from '../../core/runtime-folder.ts';
import { WORKFLOW_PROGRAM } from '../../session/program-paths.ts';

export async function bundledWorkflow(logger: Logger): Promise<{ code: string }> {
  const sdkManifest = createRequire(import.meta.url).resolve('@temporalio/worker/package.json');
  const digest = createHash('sha256').update(readFileSync(WORKFLOW_PROGRAM)).update(readFileSync(sdkManifest));
  const stamp = digest.digest('hex');
  const file = join(runtimeFolder(), 'workflow-bundle');
  const kept = orElse('', () => readFileSync(file, 'utf8'));
  if (kept.endsWith(stamp)) return { code: kept.slice(0, -stamp.length) };

  const { code } = await bundleWorkflowCode({ workflowsPath: WORKFLOW_PROGRAM, logger });
  // Two workers may start at once, so each writes a file of its own first.
  const own = `${file}.${process.pid}`;
  orElse(undefined, () => {
    writeFileSync(own, code + stamp);
    renameSync(own, file);
  });
  return { code };
}
