/*
 * Keeps what V8 has compiled of the program's chunks for the next start. Node's own compile cache would not do: Node 20 has none,
 * and it holds only the top level of a module, not the functions that have run.
 */
import fs from 'node:fs';
import { Script } from 'node:vm';
import { crc32 } from 'node:zlib';

/** The build defines this. It names the cache file, since V8 checks compiled code only against the length of its source. */
declare const PROGRAM_DIGEST: string;

/** myco's runtime folder, which no confined agent can reach. A session creates it. */
const RUNTIME_FOLDER = `/tmp/myco-${process.getuid?.()}`;
const FOLDER = `${RUNTIME_FOLDER}/compiled`;
/** The cache file. It holds a checksum, a line of JSON with the name and size of each chunk's code, and then that code. */
const FILE = `${FOLDER}/${PROGRAM_DIGEST}-${process.version}`;
const CHECKSUM_BYTES = 4;
/** Lets a new chunk do its first work before it is saved. Saving only on exit would miss threads, which end with no exit event. */
const SAVE_AFTER_MS = 1500;

const kept = inPrivateFolder(read) ?? new Map<string, Buffer>();
const scripts = new Map<string, Script>();
let saveTimer: NodeJS.Timeout | undefined;

/** Compiles a chunk, from its kept code if there is any. If there is none, the code of all chunks is saved soon. */
export function compile(name: string, source: string, filename = name): Script {
  const script = new Script(source, { filename, cachedData: kept.get(name) });
  scripts.set(name, script);
  if (script.cachedDataRejected) kept.delete(name);
  if (!kept.has(name) && !saveTimer) {
    saveTimer = setTimeout(save, SAVE_AFTER_MS).unref();
    process.on('exit', save);
  }
  return script;
}

/** Reads the cache file, unless its checksum is wrong. V8 does not check for damaged code, and crashes on it. */
function read(): Map<string, Buffer> | undefined {
  const file = fs.readFileSync(FILE);
  const bytes = file.subarray(CHECKSUM_BYTES);
  if (bytes.length === 0 || !checksumOf(bytes).equals(file.subarray(0, CHECKSUM_BYTES))) return undefined;
  let end = bytes.indexOf('\n') + 1;
  const sizes = JSON.parse(bytes.toString('utf8', 0, end)) as [string, number][];
  return new Map(sizes.map(([name, size]) => [name, bytes.subarray(end, (end += size))]));
}

function save(): void {
  clearTimeout(saveTimer);
  saveTimer = undefined;
  process.off('exit', save);
  inPrivateFolder(() => {
    for (const [name, script] of scripts) {
      const code = script.createCachedData();
      // Keep the larger version, since in a long run V8 drops the code that ran only at the start.
      if (code.length > (kept.get(name)?.length ?? 0)) kept.set(name, code);
    }
    const sizes = JSON.stringify([...kept].map(([name, code]) => [name, code.length]));
    write(Buffer.concat([Buffer.from(`${sizes}\n`), ...kept.values()]));
  });
}

/** Replaces the file all at once, since other processes may be reading it. */
function write(bytes: Buffer): void {
  const own = `${FILE}.${Math.random()}`;
  fs.mkdirSync(FOLDER, { recursive: true });
  try {
    fs.writeFileSync(own, Buffer.concat([checksumOf(bytes), bytes]));
    fs.renameSync(own, FILE);
  } finally {
    fs.rmSync(own, { force: true });
  }
}

function checksumOf(bytes: Buffer): Buffer {
  return Buffer.from(Uint32Array.of(crc32(bytes)).buffer);
}

/** Does `work` if the runtime folder is there and is the user's alone. Without compiled code, a start is only slower. */
function inPrivateFolder<Value>(work: () => Value): Value | undefined {
  try {
    const stats = fs.lstatSync(RUNTIME_FOLDER);
    return stats.isDirectory() && stats.uid === process.getuid?.() && (stats.mode & 0o077) === 0 ? work() : undefined;
  } catch (error) {
    if (error instanceof Error && 'syscall' in error) return undefined;
    throw error;
  }
}
