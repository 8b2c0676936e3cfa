import { existsSync, statSync } from 'node:fs';
import { resolve } from 'node:path';
import { repositoryAround } from '../config/repository.ts';
import { withTimeLimit } from '../core/abort.ts';
import { decodeText, isBinary } from '../core/encoding.ts';
import { isBug, messageOf, MycoError } from '../core/errors.ts';
import { asImage } from '../core/images.ts';
import { textOf, type Content } from '../core/messages.ts';
import { didYouMeanOnDisk, spelledAsOnDisk } from '../core/nearest-path.ts';
import { fromHome } from '../core/paths.ts';
import {
  catchUnreadable,
  listProjectFolder,
  readProjectFile,
  rootFor,
  UnreadableFile,
  type CheckReadable,
} from '../core/project-file.ts';
import { withImagesScaled } from '../core/scale-images.ts';
import { plainPath } from '../core/written-path.ts';
import { filesUnder } from './list-files.ts';
import { imagePathsIn } from './pasted-images.ts';

const LARGEST_TEXT_BYTES = 256 * 1024;
const LARGEST_SOURCE_BYTES = 8 * 1024 * 1024;
/** Only an image can be this large, and it is scaled. */
const LARGEST_FILE_BYTES = 64 * 1024 * 1024;
const MOST_LISTED = 500;
const DOWNLOAD_MS = 20_000;
const MAX_REDIRECTS = 20;
const SIGNATURE_BYTES = 32;
const MOST_QUOTED_LINES = 200;

/** `@` and a name, which may be in quotes, or have a backslash before each space. macOS names screenshots with U+202F. */
const MENTION = /(?<=^|[\s(])@(?:(["'])((?:(?!\1).)+)\1|((?:\\ |[\S\u202f])+))/g;
/** The lines that may follow a path: `:12`, `:12:5`, `:12-20`, `#L12` or `#L12-L20`. */
const LINES = /(?::|#L)(\d+)(?::\d+|-L?(\d+))?$/;
const CODE = /```[^]*?(?:```|$)|`[^`\n]*`/g;
const WEB = /^https?:\/\//i;

export interface AttachmentContext {
  cwd: string;
  userHome: string;
  env: NodeJS.ProcessEnv;
  checkReadable?: CheckReadable;
}

/** The paths and URLs that a message mentions with `@`. Mentions in code, and paths that do not exist, are ignored. */
export function mentionsIn(message: string, context: AttachmentContext): string[] {
  const exists = (name: string): boolean => name !== '' && existsSync(pathMeantBy(name, context));
  return [...message.replace(CODE, '').matchAll(MENTION)].flatMap(([, , quoted, bare = '']) => {
    const unpunctuated = bare.replace(/[.,;:!?)'"]+$/, '');
    return WEB.test(bare) ? unpunctuated : ((quoted ? [quoted] : [bare, unpunctuated]).find(exists) ?? []);
  });
}

/** The images whose paths a message has without an `@`. Paths in code are ignored. */
export function imagesIn(message: string, context: AttachmentContext): string[] {
  const isImage = (name: string): boolean => {
    const path = pathMeantBy(name, context);
    if (!existsSync(path)) return false;
    const limits = { root: rootOf(path, context), maxBytes: SIGNATURE_BYTES, cut: true };
    const start = catchUnreadable(() => readProjectFile(path, limits));
    return start !== undefined && asImage(start) !== undefined;
  };
  return imagePathsIn(message.replace(CODE, '').replace(MENTION, ''), isImage);
}

/** Reads files, folders and URLs as parts of a message. Throws if any of them cannot be attached. */
export async function readAttachments(
  names: string[],
  context: AttachmentContext,
  signal?: AbortSignal,
): Promise<Content> {
  const parts = [...new Set(names)].map((name) => readAttachment(name, context, signal).catch(refusalOf(name)));
  return (await Promise.all(parts)).flat();
}

/** Text or an image that is already at hand, as parts of a message. Throws if it cannot be attached. */
export function attachmentOf(name: string, bytes: Buffer): Promise<Content> {
  return toContent(name, bytes).catch(refusalOf(name));
}

function refusalOf(name: string): (error: unknown) => never {
  return (error) => {
    if (isBug(error)) throw error;
    const hint = 'Leave it out, or name it in plain words, and the agent reads what it needs, if it may.';
    const reason = messageOf(error).replace(/(?<![.?])$/, '.');
    throw new MycoError('UsageInvalid', `${name} cannot be attached: ${reason}`, { hint });
  };
}

async function readAttachment(name: string, context: AttachmentContext, signal?: AbortSignal): Promise<Content> {
  const { cwd, env } = context;
  if (WEB.test(name)) return readUrl(name, signal);
  const path = pathMeantBy(name, context);
  context.checkReadable?.(path);
  const root = rootOf(path, context);
  if (statSync(path, { throwIfNoEntry: false })?.isDirectory()) {
    const files = listProjectFolder(path, root).length > 0 ? await filesUnder(path, env) : [];
    const rest = files.length > MOST_LISTED ? [`[and ${files.length - MOST_LISTED} more files]`] : [];
    return [labelled(name, [...files.slice(0, MOST_LISTED), ...rest].join('\n'))];
  }
  const bytes = readProjectFile(path, { root, maxBytes: LARGEST_FILE_BYTES });
  if (!bytes) throw new UnreadableFile(`it does not exist.${didYouMeanOnDisk(path, cwd)}`);
  const lines = LINES.test(path) ? undefined : LINES.exec(name);
  if (!lines || asImage(bytes) || isBinary(bytes)) return toContent(name, bytes);
  const quote = quoteOfLines(decodeText(bytes), Number(lines[1]), Number(lines[2] ?? lines[1]));
  if (bytes.length > LARGEST_TEXT_BYTES)
    return toContent(name, Buffer.from(`[The file is too large to attach whole.]\n${quote}`));
  return [labelled(name, `${decodeText(bytes).trimEnd()}\n\n${quote}`)];
}

/** Points to lines by quoting them, since a model cannot count the lines of a file. */
function quoteOfLines(text: string, from: number, to: number): string {
  const lines = text.replace(/\r?\n$/, '').split(/\r?\n/);
  const [first, last] = [Math.max(1, Math.min(from, to)), Math.max(1, from, to)];
  const which = first === last ? `line ${first}` : `lines ${first} to ${last}`;
  if (first > lines.length) return `[The user points to ${which}, but the file ends at line ${lines.length}.]`;
  const quoted = lines.slice(first - 1, last).slice(0, MOST_QUOTED_LINES);
  return [`[The user points to ${which}:]`, ...quoted.map((line, index) => `${first + index}\t${line}`)].join('\n');
}

function rootOf(path: string, { cwd, env }: AttachmentContext): string {
  return rootFor(path, repositoryAround(cwd, env) ?? cwd);
}

/** The path that a mention means: the name as typed if that exists, or else without its quotes, escapes, URL form or line number. */
function pathMeantBy(name: string, { cwd, userHome }: AttachmentContext): string {
  const absolute = (path: string): string => spelledAsOnDisk(resolve(cwd, fromHome(path, userHome)));
  const plain = plainPath(name);
  return [name, plain, plain.replace(LINES, '') || plain].map(absolute).find(existsSync) ?? absolute(plain);
}

/** HTML becomes the text that a reader sees. html-to-text does that, so that an attachment needs no lynx. */
async function readUrl(url: string, stop?: AbortSignal): Promise<Content> {
  const { download } = await import('../hosts/browse/download.ts');
  const downloadBy = async (deadline: AbortSignal): ReturnType<typeof download> => {
    const loaded = await download(url, { maxBytes: LARGEST_SOURCE_BYTES, maxRedirects: MAX_REDIRECTS, deadline });
    if (loaded.cut === 'time') throw deadline.reason;
    return loaded;
  };
  const page = await withTimeLimit(DOWNLOAD_MS, downloadBy, stop);
  if (page.status >= 300) throw new UnreadableFile(`its server answered ${page.status}`);
  if (page.cut) throw new UnreadableFile(`it is over ${LARGEST_SOURCE_BYTES / 1024 / 1024} MB`);
  if (!page.type.includes('html')) return toContent(url, page.bytes, page.text);
  const { convert } = await import('html-to-text');
  const skipped = ['nav', 'footer', 'svg', 'img'].map((selector) => ({ selector, format: 'skip' }));
  const selectors = [...skipped, { selector: 'table', format: 'dataTable' }];
  return toContent(url, Buffer.from(convert(page.text, { wordwrap: false, selectors })));
}

async function toContent(name: string, bytes: Buffer, text?: string): Promise<Content> {
  const image = asImage(bytes);
  if (image) {
    const parts = await withImagesScaled([image]);
    const label = labelled(name, `The image follows. ${textOf(parts)}`);
    return [label, ...parts.filter(({ type }) => type === 'image')];
  }
  if (isBinary(bytes) || bytes.toString('latin1', 0, 5) === '%PDF-')
    throw new UnreadableFile('it is binary, and not a PNG, JPEG, GIF or WebP image');
  const [size, limit] = [Math.ceil(bytes.length / 1024), LARGEST_TEXT_BYTES / 1024];
  if (size > limit) throw new UnreadableFile(`it is ${size} kB, and text may be ${limit} kB at most`);
  return [labelled(name, text ?? decodeText(bytes))];
}

function labelled(name: string, body: string): Content[number] {
  const text = `<attachment name=${JSON.stringify(name)}>\n${body.trimEnd()}\n</attachment>`;
  return { type: 'text', attachment: name, text };
}
