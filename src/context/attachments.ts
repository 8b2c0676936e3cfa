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
import { listProjectFolder, readProjectFile, rootFor, UnreadableFile } from '../core/project-file.ts';
import { withImagesScaled } from '../core/scale-images.ts';
import { pathAndLines, plainPath } from '../core/written-path.ts';
import { filesUnder } from './list-files.ts';

const LARGEST_TEXT_BYTES = 256 * 1024;
const LARGEST_SOURCE_BYTES = 8 * 1024 * 1024;
/** Only an image can be this large, and it is scaled. */
const LARGEST_FILE_BYTES = 64 * 1024 * 1024;
const MOST_LISTED = 500;
const DOWNLOAD_MS = 20_000;
const MAX_REDIRECTS = 20;

/** `@` and a name, which may be in quotes, or have a backslash before each space. */
const MENTION = /(?<=^|[\s(])@(?:(["'])((?:(?!\1).)+)\1|((?:\\ |\S)+))/g;
const CODE = /```[^]*?(?:```|$)|`[^`\n]*`/g;
const WEB = /^https?:\/\//i;

export interface AttachmentContext {
  cwd: string;
  userHome: string;
  env: NodeJS.ProcessEnv;
}

/** The paths and URLs that a message mentions with `@`. Mentions in code, and paths that do not exist, are ignored. */
export function mentionsIn(message: string, context: AttachmentContext): string[] {
  const exists = (name: string): boolean => name !== '' && existsSync(pathMeantBy(name, context));
  return [...message.replace(CODE, '').matchAll(MENTION)].flatMap(([, , quoted, bare = '']) => {
    const unpunctuated = bare.replace(/[.,;:!?)'"]+$/, '');
    return WEB.test(bare) ? unpunctuated : ((quoted ? [quoted] : [bare, unpunctuated]).find(exists) ?? []);
  });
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
    const hint = 'Leave it out, or name it in plain words, and the agent can read the part that it needs.';
    const reason = messageOf(error).replace(/(?<![.?])$/, '.');
    throw new MycoError('UsageInvalid', `${name} cannot be attached: ${reason}`, { hint });
  };
}

async function readAttachment(name: string, context: AttachmentContext, signal?: AbortSignal): Promise<Content> {
  const { cwd, env } = context;
  if (WEB.test(name)) return readUrl(name, signal);
  const path = pathMeantBy(name, context);
  const root = rootFor(path, repositoryAround(cwd, env) ?? cwd);
  if (statSync(path, { throwIfNoEntry: false })?.isDirectory()) {
    const files = listProjectFolder(path, root).length > 0 ? await filesUnder(path, env) : [];
    const rest = files.length > MOST_LISTED ? [`[and ${files.length - MOST_LISTED} more files]`] : [];
    return [labelled(name, [...files.slice(0, MOST_LISTED), ...rest].join('\n'))];
  }
  const bytes = readProjectFile(path, { root, maxBytes: LARGEST_FILE_BYTES });
  if (!bytes) throw new UnreadableFile(`it does not exist.${didYouMeanOnDisk(path, cwd)}`);
  return toContent(name, bytes);
}

/** The name as it is, if that exists. Otherwise it may be quoted, escaped or a URL, or end with a line number. */
function pathMeantBy(name: string, { cwd, userHome }: AttachmentContext): string {
  const absolute = (path: string): string => spelledAsOnDisk(resolve(cwd, fromHome(path, userHome)));
  const plain = plainPath(name);
  return [name, plain, pathAndLines(plain).path].map(absolute).find(existsSync) ?? absolute(plain);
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
