import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { startMachines } from '../support/host.ts';
import { AS_MACOS } from '../support/macos.ts';
import { isRunning, needs, pidIn } from '../support/processes.ts';

/* The host's macOS branches, which use `ps` and `lsof` where Linux has /proc. On Linux they run with its own `ps` and `lsof`. */

function startMac() {
  const { hostPool, runOn, ...rest } = startMachines({}, AS_MACOS);
  const run = (command: string, options = {}, signal?: AbortSignal) => runOn('local', command, options, signal);
  return { ...rest, api: hostPool.local.api, run };
}

/** Starts a child in a session of its own, with the environment `env`. `rest` is what its parent does next. */
function detached(env: string, rest: string): string {
  return `node -e 'const args = ["-e", "setTimeout(() => {}, 600000)"];
    const child = child_process.spawn(process.execPath, args, { detached: true, stdio: "ignore", env: ${env} });
    fs.writeFileSync("pid", child.pid + "\\n"); ${rest}'`;
}

test('both streams keep their order', async () => {
  const { output, exitCode } = await startMac().run('for n in $(seq 200); do echo out; echo err >&2; done; exit 3');
  expect({ output, exitCode }).toEqual({ output: 'out\nerr\n'.repeat(200), exitCode: 3 });
});

test('a child that has left its group and shows no environment ends with its command', async () => {
  const { run, cwd } = startMac();
  const stop = new AbortController();
  const running = run(detached('{}', ''), {}, stop.signal);
  const child = await pidIn(join(cwd, 'pid'));
  stop.abort();
  await running;
  expect(isRunning(child)).toBe(false);
});

test('a daemon whose parent has gone keeps its folder in use, and ends with its owner', async (context) => {
  needs('lsof', context);
  const { run, api, cwd } = startMac();
  const folder = join(cwd, 'café');
  mkdirSync(folder);
  expect(await api.isInUse({ folder })).toBe(false);
  await run(`${detached('process.env', 'child.unref()')}; cd /; sleep 600 > /dev/null 2>&1 &`, {
    cwd: folder,
    owner: '/a',
  });
  const daemon = await pidIn(join(folder, 'pid'));
  expect(await api.isInUse({ folder })).toBe(true);
  await api.release({ owner: '/a' });
  expect(isRunning(daemon)).toBe(false);
});
