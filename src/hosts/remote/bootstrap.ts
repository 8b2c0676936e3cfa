import { endOf } from '../../core/cuts.ts';
import { shellWord } from '../../core/shell-word.ts';
import { createHash } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { stripVTControlCharacters } from 'node:util';
import { HANDSHAKE_LINES } from './lease-protocol.ts';
import { HostRefusal, type RemoteShell } from './transport.ts';

const OLDEST_NODE = [20, 12] as const;
const TAIL_CHARS = 500;
const STDERR_WAIT_MS = 200;
const REFUSED_LOGIN = /Permission denied \(|Host key verification failed|Too many authentication failures/;
const NO_NODE = 'myco-host: no Node';

export interface Bootstrap {
  /** The file of the host program. */
  program: string;
  /** The command that runs Node on the remote host. */
  node: string;
  /** The lease server's name on the remote host, by which a later link finds it. */
  name: string;
  leaseSeconds: number;
}

/** A script for any version of Node on the remote host. It stores the host program under its hash, if missing, and starts it. */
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
  console.log("\\n${HANDSHAKE_LINES.send}");
}`;

/** Uploads and starts the host program through a remote shell, until it speaks the protocol. `onProgress` is called on any output. */
export async function bootstrap(
  { stream, stderr }: RemoteShell,
  { program, node, name, leaseSeconds }: Bootstrap,
  onProgress: () => void,
): Promise<void> {
  // Nothing is awaited before the streams have listeners, or the error output of a shell that has failed would be lost.
  const bytes = readFileSync(program);
  const hash = createHash('sha256').update(bytes).digest('hex').slice(0, 32);
  const nodeWord = node.startsWith('~/') ? `"$HOME"/${shellWord(node.slice(2))}` : shellWord(node);
  const args = ['-e', LOADER, hash, String(bytes.length), name, String(leaseSeconds)].map(shellWord).join(' ');
  const giveUp = `echo '${NO_NODE} at' ${nodeWord} >&2; exit`;

  let stderrTail = '';
  stderr.setEncoding('utf8').on('data', (words: string) => (stderrTail = endOf(stderrTail + words, TAIL_CHARS)));
  const stderrEnded = new Promise((resolve) => stderr.on('end', resolve).on('error', resolve));
  const isReady = await new Promise<boolean>((resolve) => {
    let unread = '';
    const listen = (chunk: Buffer): void => {
      onProgress();
      const lines = (unread + chunk.toString('latin1')).split('\n');
      unread = lines.pop()?.slice(-TAIL_CHARS) ?? '';
      if (lines.includes(HANDSHAKE_LINES.send)) stream.write(bytes);
      if (!lines.includes(HANDSHAKE_LINES.ready)) return;
      stream.off('data', listen);
      resolve(true);
    };
    stream.on('data', listen);
    for (const event of ['end', 'close']) stream.once(event, () => resolve(false));
    if (stream.destroyed) resolve(false);
    // Sent as one command, so that the shell does not read the bytes that follow.
    else stream.write(`if command -v ${nodeWord} >/dev/null; then exec ${nodeWord} ${args}; else ${giveUp}; fi\n`);
  });
  if (isReady) return;

  await Promise.race([stderrEnded, sleep(STDERR_WAIT_MS)]);
  const lastLines = stripVTControlCharacters(stderrTail)
    .trim()
    .split(/[\r\n]+/)
    .slice(-3)
    .join(' ');
  if (REFUSED_LOGIN.test(lastLines))
    throw new HostRefusal(lastLines, 'Check that its `command` gets in when you run it, and asks for nothing.');
  if (!lastLines.includes(NO_NODE)) throw new Error(lastLines || 'the connection closed');
  const hint = `Install Node ${OLDEST_NODE.join('.')} or later there, or set \`node\` of the host to its path.`;
  throw new HostRefusal(`it has ${lastLines.slice(lastLines.indexOf(NO_NODE)).replace('myco-host: ', '')}`, hint);
}
