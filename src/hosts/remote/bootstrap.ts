import { shellWord } from '../../core/shell-word.ts';
import { createHash } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { stripVTControlCharacters } from 'node:util';
import { SIGNS } from './lease-protocol.ts';
import { Refusal, type RemoteShell } from './transport.ts';

const OLDEST_NODE = [20, 12] as const;
const LONGEST_COMPLAINT = 500;
const COMPLAINT_MS = 200;
const REFUSED_LOGIN = /Permission denied \(|Host key verification failed|Too many authentication failures/;
const NO_NODE = 'myco-host: no Node';

export interface Bootstrap {
  /** The file of the host program. */
  program: string;
  /** The remote's Node. */
  node: string;
  /** What the host is known by on its machine, and found again by. */
  name: string;
  leaseSeconds: number;
}

/** Runs on the remote, in whatever Node it has. It stores the host program under its hash, unless that is done, and starts it. */
const LOADER = `
var fs = require("fs"), path = require("path"), args = process.argv.slice(1), version = process.versions.node.split(".");
if (version[0] * 1000 + Number(version[1]) < ${OLDEST_NODE[0] * 1000 + OLDEST_NODE[1]}) {
  console.error("${NO_NODE} that is new enough, only " + process.version);
  process.exit(1);
}
var home = require("os").homedir();
var file = path.resolve(home, process.env.MYCO_HOME || ".myco", "remote", "host-" + args[0] + ".mjs");
function isWhole(bytes) { return require("crypto").createHash("sha256").update(bytes).digest("hex").startsWith(args[0]); }
function start() {
  process.argv = [process.execPath, file, "attach", args[2], args[3]];
  new Function("url", "return import(url)")(require("url").pathToFileURL(file).href);
}
if (fs.existsSync(file) && isWhole(fs.readFileSync(file))) start();
else {
  var bytes = Buffer.alloc(0);
  process.stdin.on("data", function receive(chunk) {
    bytes = Buffer.concat([bytes, chunk]);
    if (bytes.length < args[1]) return console.log();
    process.stdin.pause().off("data", receive);
    try {
      if (!isWhole(bytes)) throw new Error("it arrived damaged");
      fs.mkdirSync(path.dirname(file), { recursive: true, mode: 0o700 });
      fs.writeFileSync(file + process.pid, bytes);
      fs.renameSync(file + process.pid, file);
    } catch (error) {
      console.error("the host program cannot be stored: " + error.message);
      process.exit(1);
    }
    start();
  });
  console.log("\\n${SIGNS.send}");
}`;

/** Takes a remote shell as far as the host's protocol. `onProgress` is told of each sign of life on the way. */
export async function bootstrap(
  { stream, stderr }: RemoteShell,
  { program, node, name, leaseSeconds }: Bootstrap,
  onProgress: () => void,
): Promise<void> {
  // Nothing is awaited before the streams are listened to, or the last words of a shell that has failed would be lost.
  const bytes = readFileSync(program);
  const hash = createHash('sha256').update(bytes).digest('hex').slice(0, 32);
  const nodeWord = node.startsWith('~/') ? `"$HOME"/${shellWord(node.slice(2))}` : shellWord(node);
  const args = ['-e', LOADER, hash, String(bytes.length), name, String(leaseSeconds)].map(shellWord).join(' ');

  let complaint = '';
  stderr.on('data', (chunk: Buffer) => (complaint = (complaint + chunk.toString()).slice(-LONGEST_COMPLAINT)));
  const hasComplained = new Promise((resolve) => stderr.on('end', resolve).on('error', resolve));
  const isReady = await new Promise<boolean>((resolve) => {
    let unread = '';
    const listen = (chunk: Buffer): void => {
      onProgress();
      const lines = (unread + chunk.toString('latin1')).split('\n');
      unread = lines.pop()?.slice(-LONGEST_COMPLAINT) ?? '';
      if (lines.includes(SIGNS.send)) stream.write(bytes);
      if (!lines.includes(SIGNS.ready)) return;
      stream.off('data', listen);
      resolve(true);
    };
    stream.on('data', listen);
    for (const event of ['end', 'close']) stream.once(event, () => resolve(false));
    if (stream.destroyed) resolve(false);
    // One command, so that the shell reads no further.
    else
      stream.write(
        `if command -v ${nodeWord} >/dev/null; then exec ${nodeWord} ${args}; else echo '${NO_NODE} at' ${nodeWord} >&2; exit; fi\n`,
      );
  });
  if (isReady) return;

  await Promise.race([hasComplained, sleep(COMPLAINT_MS)]);
  const lastWords = stripVTControlCharacters(complaint)
    .trim()
    .split(/[\r\n]+/)
    .slice(-3)
    .join(' ');
  if (REFUSED_LOGIN.test(lastWords))
    throw new Refusal(lastWords, 'Check that its `command` gets in when you run it, and asks for nothing.');
  if (!lastWords.includes(NO_NODE)) throw new Error(lastWords || 'the connection closed');
  const hint = `Install Node ${OLDEST_NODE.join('.')} or later there, or set \`node\` of the host to its path.`;
  throw new Refusal(`it has ${lastWords.slice(lastWords.indexOf(NO_NODE)).replace('myco-host: ', '')}`, hint);
}
