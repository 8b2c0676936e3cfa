/*
 * Starts the host program, which is one file so that it can be sent to any host. The file holds its chunks as strings: V8 then
 * parses only those that are used, and most starts need no HTTP client or proxy.
 */
import { Script } from 'node:vm';
import { createLoader } from './chunk-loader.ts';

/** The build defines this: the source of each chunk, by its name. */
declare const HOST_CHUNKS: Record<string, string>;

// Only the local host program, which gets no arguments, caches compiled code. A sandbox hides the
// cache, and a remote Node may be too old for it.
const { compile } =
  process.argv.length === 2
    ? await import('./compiled-code.ts')
    : { compile: (filename: string, source: string): Script => new Script(source, { filename }) };
const load = createLoader((name) => compile(name, HOST_CHUNKS[name] ?? ''));
/** Exported for the tests, which serve many sessions from one process. */
export const { runHostProgram } = load('./host.js') as { runHostProgram: () => Promise<unknown> };
await runHostProgram();
