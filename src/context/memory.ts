import { createHash } from 'node:crypto';
import { mkdirSync, renameSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { projectKey, type Locations } from '../config/locations.ts';
import { orElse, toolFailure, type Warn } from '../core/errors.ts';
import { clipped } from '../core/messages.ts';
import { decodeLines } from '../core/encoding.ts';
import { isUnder } from '../core/paths.ts';
import { ANYWHERE, catchUnreadable, readProjectFile, listProjectFolder } from '../core/project-file.ts';

export const MEMORY_SCOPES = ['project', 'user'] as const;
export type MemoryScope = (typeof MEMORY_SCOPES)[number];

const LONGEST_DIGEST = 6000;
const LARGEST_NOTE_BYTES = 64 * 1024;
const MOST_NOTES = 2000;
const WORDS_IN_A_NAME = 6;

export interface MemoryFolder {
  scope: MemoryScope;
  folder: string;
  /** The notes, the newest first. */
  notes: { name: string; text: string }[];
}

/** Notes that outlast a session. Each note is a separate Markdown file, so writers need no lock and cannot lose a note. */
export class Memory {
  readonly folders: Record<MemoryScope, string>;
  readonly #root: string;
  #digest: string | undefined;

  constructor(
    { home, project, userHome }: Locations,
    private readonly warn: Warn = () => undefined,
  ) {
    // If `$MYCO_HOME` is in the project, notes are untrusted project files, unless the project is the user's whole home folder.
    this.#root = isUnder(home, project) && !isUnder(userHome, project) ? project : ANYWHERE;
    this.folders = { project: join(home, 'memory', projectKey(project)), user: join(home, 'memory', 'user') };
  }

  list(): MemoryFolder[] {
    return MEMORY_SCOPES.map((scope) => {
      const folder = this.folders[scope];
      return { scope, folder, notes: notesIn(folder, this.#root, this.warn) };
    });
  }

  /** The text of every note that contains `query`, each under its name. */
  read(query = ''): string {
    const notes = this.list()
      .toReversed()
      .flatMap(({ scope, notes: all }) => all.map(({ name, text }) => `## ${scope}/${name}\n${text}`));
    return notes.filter((note) => note.toLowerCase().includes(query.toLowerCase())).join('\n\n');
  }

  /** The notes as given to a new agent, cut to a fixed length. */
  digest(): string {
    return (this.#digest ??= clipped(this.read(), LONGEST_DIGEST));
  }

  /** Saves a note and returns its name. The name is derived from the text, so adding a note twice stores it once. */
  add(scope: MemoryScope, words: string): string {
    const slug = (words.toLowerCase().match(/[a-z0-9]{1,20}/g) ?? []).slice(0, WORDS_IN_A_NAME);
    const name = `${[...slug, createHash('sha256').update(words).digest('hex').slice(0, 10)].join('-')}.md`;
    const tempFile = join(this.folders[scope], `.${process.pid}.tmp`);
    mkdirSync(this.folders[scope], { recursive: true, mode: 0o700 });
    writeFileSync(tempFile, `${words}\n`, { flush: true });
    renameSync(tempFile, join(this.folders[scope], name));
    this.#digest = undefined;
    return `${scope}/${name}`;
  }

  remove(within: MemoryScope, fullName: string): void {
    const files = this.list().flatMap(({ scope, folder, notes }) =>
      notes
        .filter(({ name }) => [scope === within && name, `${scope}/${name}`].includes(fullName))
        .map(({ name }) => join(folder, name)),
    );
    if (files.length === 0) throw toolFailure(`There is no note "${fullName}". \`read\` lists them.`);
    for (const file of files) rmSync(file, { force: true });
    this.#digest = undefined;
  }
}

function notesIn(folder: string, root: string, warn: Warn): MemoryFolder['notes'] {
  const readOrWarn = <T>(path: string, read: () => T): T | undefined =>
    catchUnreadable(read, (reason) => warn(`${path} is left out of memory: ${reason}.`));
  const newestFirst = (readOrWarn(folder, () => listProjectFolder(folder, root)) ?? [])
    .filter((name) => /^[^.].*\.md$/i.test(name))
    .map((name) => ({ name, time: orElse(0, () => statSync(join(folder, name)).mtimeMs) }))
    .sort((a, b) => b.time - a.time);
  if (newestFirst.length > MOST_NOTES) warn(`Only the newest ${MOST_NOTES} notes in ${folder} are read.`);
  return newestFirst.slice(0, MOST_NOTES).flatMap(({ name }) => {
    const file = join(folder, name);
    const bytes = readOrWarn(file, () => readProjectFile(file, { root, maxBytes: LARGEST_NOTE_BYTES, cut: true }));
    return bytes ? { name, text: decodeLines(bytes).join('\n').trim() } : [];
  });
}
