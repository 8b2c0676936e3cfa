/* The search modes that need no index. They read files only through the searcher's shell, so its sandbox applies. */
import { posix } from 'node:path';
import { MycoError } from '../../core/errors.ts';
import type { Findings, Hit } from '../findings.ts';
import { languageOf, SOURCE_EXTENSIONS } from '../languages.ts';
import type { SearchApi } from '../protocol.ts';
import type { FileTree, TextQuery } from './file-tree.ts';
import { readingsAsGrep } from './grep-syntax.ts';
import { MAX_READ_BYTES, readFiles } from './read-files.ts';
import { relativeIfInside } from './target.ts';

const MAX_TEXT_BYTES = 1024 * 1024;
const MAX_CONTEXT_LINES = 1000;
const MAX_PATHS = 100;
const MAX_PARSED_FILES = 400;

/** Finds the lines that match. A pattern that finds none, or is not valid, is tried again in grep's syntax. */
export async function searchText(tree: FileTree, query: TextQuery): Promise<Findings> {
  const asWritten = matchingLines(tree, query);
  if ((await asWritten.catch(skipIfInvalid))?.hits.length) return asWritten;
  for (const pattern of readingsAsGrep(query.pattern)) {
    const found = await matchingLines(tree, { ...query, pattern }).catch(skipIfInvalid);
    const note = `Nothing matches the query as it is written, so its \\| was read as "or": ${pattern}`;
    if (found?.hits.length) return { hits: found.hits, notes: [note, ...found.notes] };
  }
  return asWritten;
}

function skipIfInvalid(error: unknown): undefined {
  if (error instanceof MycoError && error.code === 'UsageInvalid') return undefined;
  throw error;
}

async function matchingLines(tree: FileTree, query: TextQuery): Promise<Findings> {
  const { items, isCut } = await tree.lines(
    { ...query, context: Math.min(query.context, MAX_CONTEXT_LINES) },
    MAX_TEXT_BYTES,
  );
  const hits = items.sort((a, b) => (a.path < b.path ? -1 : Number(a.path > b.path)));
  return { hits, notes: isCut ? ['The search stopped early, and there are more matches.'] : [] };
}

export async function searchFiles(
  tree: FileTree,
  query: string,
  api: SearchApi,
  signal?: AbortSignal,
): Promise<Findings> {
  const { folder, base } = tree.target;
  const { items, isCut } = await tree.files();
  // Match on relative paths, since a prefix that all paths share would fuzzily match almost any query.
  const from = relativeIfInside(folder, tree.target.path).startsWith('/') ? base : folder;
  const all = items.map((path) => relativeIfInside(from, path));
  const { paths, total } = await api.fuzzy({ query, paths: all, limit: MAX_PATHS }, signal);
  const notes = [
    total > paths.length && `These are the first ${paths.length} of ${total} paths. Narrow the query or the path.`,
    isCut && `Only ${items.length} files were looked at. Narrow the path.`,
  ];
  const hits = paths.map((path) => ({ path: posix.resolve(from, path) }));
  return { hits, notes: notes.filter((note) => note !== false) };
}

/** Finds definitions by name. With an empty query, lists all definitions in the target. */
export async function searchSymbols(
  tree: FileTree,
  query: string,
  api: SearchApi,
  signal?: AbortSignal,
): Promise<Findings> {
  const { path, isFile } = tree.target;
  if (isFile && !languageOf(path)) {
    throw new MycoError('UsageInvalid', `There is no parser for ${posix.basename(path)}.`, {
      hint: `Use the text mode. Symbols are read from: ${SOURCE_EXTENSIONS.join(', ')}.`,
    });
  }
  const name = query.trim().replaceAll('::', '.').toLowerCase();
  const candidates = (await filesThatMayDefine(tree, lastPartOf(name))).filter(languageOf);
  const notes: string[] = [];
  if (candidates.length > MAX_PARSED_FILES)
    notes.push(`Only ${MAX_PARSED_FILES} of ${candidates.length} files were parsed. Narrow the query or the path.`);

  const hits: Hit[] = [];
  for await (const files of readFiles(tree.shell, candidates.slice(0, MAX_PARSED_FILES))) {
    for (const hit of await api.definitions({ name, files }, signal)) hits.push(hit);
    for (const file of files.filter(({ text }) => Buffer.byteLength(text) >= MAX_READ_BYTES))
      notes.push(`Only the first ${MAX_READ_BYTES / 1024} KiB of ${posix.basename(file.path)} were parsed.`);
  }
  const isExact = (hit: Hit): number => Number(lastPartOf(hit.name ?? '').toLowerCase() === lastPartOf(name));
  return { hits: hits.sort((a, b) => isExact(b) - isExact(a)), notes: notes.slice(0, 3) };
}

/** The files that contain `name`, those with it as a whole word first. */
async function filesThatMayDefine(tree: FileTree, name: string): Promise<string[]> {
  if (!name || tree.target.isFile) return (await tree.files()).items;
  return [...new Set((await Promise.all([tree.filesWith(name, true), tree.filesWith(name, false)])).flat())];
}

function lastPartOf(name: string): string {
  return name.slice(name.lastIndexOf('.') + 1);
}
