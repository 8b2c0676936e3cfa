import { setPriority } from 'node:os';
import { asCallError, orElse } from '../../core/errors.ts';
import { linkOver } from '../../core/ndjson.ts';
import { serve } from '../../core/rpc.ts';
import { inSteps } from '../progress.ts';
import { searchContract, setupSchema } from '../protocol.ts';
import { Library } from './index-set.ts';

/* The search program. All that takes time is done here, so that it holds up no agent, shell call or heartbeat. */

const NICENESS = 5;

orElse(undefined, () => setPriority(NICENESS));
// stdout carries frames, and the runtimes may print.
console.log = console.error;

const library = new Library(
  setupSchema.parse(JSON.parse(process.argv[2] ?? '')),
  inSteps(100, (progress) => peer.notify('progress', progress)),
);

const handle = serve(searchContract, {
  async fuzzy({ query, paths, limit }) {
    if (query.trim() === '') return { paths: paths.slice(0, limit), total: paths.length };
    return (await import('./fuzzy.ts')).matchPaths(query, paths, limit);
  },
  definitions: async ({ name, files }) => (await import('./definitions.ts')).definitionsIn(files, name),
  index: ({ source, embeds }, signal) => library.index(source, embeds, signal),
  forget: async ({ folder }) => library.forget(folder),
  rank: (ranking, signal) => library.rank(ranking, signal),
});

const { peer, ended } = linkOver(process.stdin, process.stdout, (...call) =>
  handle(...call).catch((error: unknown) => Promise.reject(asCallError(error))),
);
// Nothing here needs saving, and an orderly exit can wait on the watcher's threads.
void ended.then(() => process.kill(process.pid, 'SIGKILL'));
