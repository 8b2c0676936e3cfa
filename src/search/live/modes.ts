import { posix } from 'node:path';
import { MycoError } from '../../core/errors.ts';
import type { Findings, Hit } from '../findings.ts';
import { languageOf, SOURCE_EXTENSIONS } from '../languages.ts';
import type { SearchApi } from '../protocol.ts';
import { LARGEST_READ_BYTES, readFiles } from './read-files.ts';
import { shownFrom } from './target.ts';
import type { Tree } from './tree.ts';

/* The modes that need no index. Every byte that they see has come through the searcher's shell. */

const TEXT_BYTES = 1024 * 1024;
const MOST_PATHS = 100;
const MOST_PARSED = 400;

export async function searchText(tree: Tree, query: string): Promise<Findings> {
  const { items, isCut } = await tree.lines(query, TEXT_BYTES);
  const hits = items.sort((a, b) => (a.path < b.path ? -1 : Number(a.path > b.path)));
  return { hits, notes: isCut ? ['The search stopped early, and there are more matches.'] : [] };
}

export async function searchFiles(tree: Tree, query: string, api: SearchApi, signal?: AbortSignal): Promise<Findings> {
  const { folder, base } = tree.target;
  const { items, isCut } = await tree.files();
  // What all the paths start with would match almost any query.
  const from = shownFrom(folder, tree.target.path).startsWith('/') ? base : folder;
  const all = items.map((path) => shownFrom(from, path));
  const { paths, total } = await api.fuzzy({ query, paths: all, limit: MOST_PATHS }, signal);
  const notes = [
    total > paths.length && `These are the first ${paths.length} of ${total} paths. Narrow the query or the path.`,
    isCut && `Only ${items.length} files were looked at. Narrow the path.`,
  ];
  return {
    hits: paths.map((path) => ({ path: posix.resolve(from, path) })),
    notes: notes.filter((note) => note !== false),
  };
}

/** With no query, it gives an outline. */
export async function searchSymbols(
  tree: Tree,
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
  if (candidates.length > MOST_PARSED)
    notes.push(`Only ${MOST_PARSED} of ${candidates.length} files were parsed. Narrow the query or the path.`);

  const hits: Hit[] = [];
  for await (const files of readFiles(tree.shell, candidates.slice(0, MOST_PARSED))) {
    for (const hit of await api.definitions({ name, files }, signal)) hits.push(hit);
    for (const file of files.filter(({ text }) => Buffer.byteLength(text) >= LARGEST_READ_BYTES))
      notes.push(`Only the first ${LARGEST_READ_BYTES / 1024} KiB of ${posix.basename(file.path)} were parsed.`);
  }
  const isExact = (hit: Hit): number => Number(lastPartOf(hit.name ?? '').toLowerCase() === lastPartOf(name));
  return { hits: hits.sort((a, b) => isExact(b) - isExact(a)), notes: notes.slice(0, 3) };
}

/** The likeliest first. */
async function filesThatMayDefine(tree: Tree, name: string): Promise<string[]> {
  if (!name || tree.target.isFile) return (await tree.files()).items;
  return [...new Set((await Promise.all([tree.filesWith(name, true), tree.filesWith(name, false)])).flat())];
}

function lastPartOf(name: string): string {
  return name.slice(name.lastIndexOf('.') + 1);
}
