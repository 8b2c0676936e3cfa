/* Entry point of the search program. Slow search work runs in this process, so it delays no agent or heartbeat. */
import { setPriority } from 'node:os';
import { asCallError, orElse } from '../../core/errors.ts';
import { createFrameLink } from '../../core/ndjson.ts';
import { serve } from '../../core/rpc.ts';
import { throttleProgress } from '../progress.ts';
import { searchContract, setupSchema } from '../protocol.ts';
import { IndexSet } from './index-set.ts';

const NICENESS = 5;

orElse(undefined, () => setPriority(NICENESS));
// stdout carries RPC frames, so send anything that the WebAssembly runtimes log to stderr.
console.log = console.error;

const indexes = new IndexSet(
  setupSchema.parse(JSON.parse(process.argv[2] ?? '')),
  throttleProgress(100, (progress) => peer.notify('progress', progress)),
);

const handle = serve(searchContract, {
  async fuzzy({ query, paths, limit }) {
    if (query.trim() === '') return { paths: paths.slice(0, limit), total: paths.length };
    return (await import('./fuzzy.ts')).matchPaths(query, paths, limit);
  },
  definitions: async ({ name, files }) => (await import('./definitions.ts')).definitionsIn(files, name),
  index: ({ source, embeds }, signal) => indexes.index(source, embeds, signal),
  forget: async ({ folder }) => indexes.forget(folder),
  rank: (ranking, signal) => indexes.rank(ranking, signal),
});

const { peer, ended } = createFrameLink(process.stdin, process.stdout, (...call) =>
  handle(...call).catch((error: unknown) => Promise.reject(asCallError(error))),
);
// Kill the process outright: it has nothing to save, and a normal exit can hang on the file watcher's threads.
void ended.then(() => process.kill(process.pid, 'SIGKILL'));
