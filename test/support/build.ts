import { execFileSync } from 'node:child_process';
import { fileURLToPath } from 'node:url';

export const REPOSITORY = fileURLToPath(new URL('../..', import.meta.url));

/** The tests run the built program, so they build it first, unless `SKIP_BUILD` is set. */
export function setup(): void {
  if (process.env.SKIP_BUILD) return;
  execFileSync(process.execPath, ['scripts/build.mjs'], { cwd: REPOSITORY, stdio: 'inherit' });
}
