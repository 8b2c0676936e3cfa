/* The system's clipboard, through whichever of the usual programs is installed. */
import { execFile, spawn } from 'node:child_process';
import { findProgram } from '../../src/internal.ts';

const TIMEOUT_MS = 5000;
const LARGEST_OUTPUT_BYTES = 128 * 1024 * 1024;
const PNG_SIGNATURE = '89504e47';

interface ImageReader {
  command: [string, ...string[]];
  decode?: (output: Buffer) => Buffer;
}

const TEXT_WRITERS: [string, ...string[]][] = [
  ['pbcopy'],
  ['wl-copy'],
  ['xclip', '-selection', 'clipboard'],
  ['xsel', '--clipboard', '--input'],
];

const IMAGE_READERS: ImageReader[] = [
  {
    command: ['osascript', '-e', 'the clipboard as «class PNGf»'],
    decode: (output) => Buffer.from(/«data PNGf([\dA-F]*)/.exec(output.toString())?.[1] ?? '', 'hex'),
  },
  { command: ['wl-paste', '--no-newline', '--type', 'image/png'] },
  { command: ['xclip', '-selection', 'clipboard', '-target', 'image/png', '-out'] },
];

/** Resolves with whether a program has taken the text. Over SSH none is tried, since the user is at another machine. */
export async function copyWithProgram(text: string, env = process.env): Promise<boolean> {
  for (const [name, ...args] of env.SSH_CONNECTION ? [] : TEXT_WRITERS) {
    const program = findProgram(name, env.PATH);
    if (!program) continue;
    // xclip and wl-copy leave a process behind to serve the text, which would hold an output pipe open.
    const child = spawn(program, args, { env, stdio: ['pipe', 'ignore', 'ignore'], timeout: TIMEOUT_MS });
    child.stdin.on('error', () => undefined).end(text);
    if ((await new Promise((resolve) => child.on('exit', resolve).on('error', resolve))) === 0) return true;
  }
  return false;
}

/** The escape sequence, OSC 52, that asks a terminal to put text on its clipboard. */
export function copySequence(text: string): string {
  return `\x1b]52;c;${Buffer.from(text).toString('base64')}\x07`;
}

/** The clipboard's image as a PNG, if it holds one. */
export async function clipboardImage(env = process.env): Promise<Buffer | undefined> {
  for (const { command, decode } of IMAGE_READERS) {
    const [name, ...args] = command;
    const program = findProgram(name, env.PATH);
    if (!program) continue;
    const options = { env, encoding: 'buffer', timeout: TIMEOUT_MS, maxBuffer: LARGEST_OUTPUT_BYTES } as const;
    const output = await new Promise<Buffer>((resolve) =>
      execFile(program, args, options, (error, stdout) => resolve(error ? Buffer.alloc(0) : stdout)),
    );
    const image = decode?.(output) ?? output;
    if (image.toString('hex', 0, 4) === PNG_SIGNATURE) return image;
  }
  return undefined;
}
