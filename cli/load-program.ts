/*
 * Loads `program.cjs`, the one script that holds the CLI, the library and the shard. Its modules run only when they are first
 * imported. What V8 has compiled of it is kept for the next start. Node's own compile cache would not do: Node 20 has none, and
 * it holds only the top level of a module, none of the functions that have run. This file imports nothing of myco, since
 * that would not be kept.
 */
import fs from 'node:fs';
import { createRequire } from 'node:module';
import { Script } from 'node:vm';

/** The build defines this. V8 itself checks only that compiled code is of a source of the same length. */
declare const PROGRAM_DIGEST: string;

/** myco's runtime folder, which no confined agent can reach. A session creates it. */
const RUNTIME_FOLDER = `/tmp/myco-${process.getuid?.()}`;
const COMPILED_FOLDER = `${RUNTIME_FOLDER}/compiled`;
/** By now the start is over. Much later, V8 would have dropped the code that ran only then. */
const SAVE_AFTER_MS = 1500;
/** Older compiled code is saved again, with what this run has added, since the run that saved it may have done little. */
const FRESH_MS = 3_600_000;

/** `use` names the compiled code, so that a run reads only what runs of its kind have needed. */
export function loadProgram<Parts>(use: string): Parts {
  const filename = `${import.meta.dirname}/program.cjs`;
  const file = `${COMPILED_FOLDER}/${PROGRAM_DIGEST}-${process.version}-${use}`;
  const kept = inPrivateFolder(() => ({ code: fs.readFileSync(file), savedAt: fs.statSync(file).mtimeMs }));
  // The build leaves only ASCII, and Latin-1 is the quickest to decode.
  const script = new Script(fs.readFileSync(filename, 'latin1'), { filename, cachedData: kept?.code });
  if (!kept || script.cachedDataRejected || Date.now() - kept.savedAt > FRESH_MS) saveSoon(script, file);
  const run = script.runInThisContext() as (require: NodeJS.Require, url: string, folder: string) => Parts;
  return run(createRequire(filename), import.meta.url, import.meta.dirname);
}

function saveSoon(script: Script, file: string): void {
  const save = (): void => {
    clearTimeout(timer);
    process.off('exit', save);
    inPrivateFolder(() => {
      const own = `${file}.${Math.random()}`;
      fs.mkdirSync(COMPILED_FOLDER, { recursive: true });
      // V8 has no checksum for it, so a crash must leave no part of it unwritten.
      fs.writeFileSync(own, script.createCachedData(), { flush: true });
      fs.renameSync(own, file);
    });
  };
  const timer = setTimeout(save, SAVE_AFTER_MS).unref();
  process.on('exit', save);
}

/** Does `work` if the runtime folder is there and is the user's alone. Without compiled code a start is only slower. */
function inPrivateFolder<Value>(work: () => Value): Value | undefined {
  try {
    const stats = fs.lstatSync(RUNTIME_FOLDER);
    return stats.isDirectory() && stats.uid === process.getuid?.() && (stats.mode & 0o077) === 0 ? work() : undefined;
  } catch (error) {
    if (error instanceof Error && 'syscall' in error) return undefined;
    throw error;
  }
}
