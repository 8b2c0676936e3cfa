import { randomUUID } from 'node:crypto';
import { existsSync, mkdirSync, readdirSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { projectKey, type Locations } from '../config/locations.ts';
import { orElse } from '../core/errors.ts';
import { isUnder } from '../core/paths.ts';
import { digestOf } from './content-hash.ts';

const SUFFIX = '.root';

/** The folders registered for indexing in one project. Each is stored in its own file, so processes need no lock. */
export class RegisteredFolders {
  readonly #folder: string;

  constructor({ home, project }: Locations) {
    this.#folder = join(home, 'search', 'roots', projectKey(project));
  }

  /** Lists the folders. Any that no longer exists, or is inside another registered folder, is unregistered. */
  list(): string[] {
    const recorded = orElse([], () => readdirSync(this.#folder))
      .filter((name) => name.endsWith(SUFFIX))
      .flatMap((name) => orElse('', () => readFileSync(join(this.#folder, name), 'utf8')) || []);
    const present = recorded.filter((root) => existsSync(root));
    const kept = present.filter((root) => !present.some((other) => other !== root && isUnder(root, other)));
    for (const root of recorded) if (!kept.includes(root)) this.drop(root);
    return kept.sort();
  }

  add(folder: string): void {
    mkdirSync(this.#folder, { recursive: true, mode: 0o700 });
    const temporary = join(this.#folder, randomUUID());
    writeFileSync(temporary, folder);
    renameSync(temporary, this.#fileOf(folder));
  }

  drop(folder: string): void {
    rmSync(this.#fileOf(folder), { force: true });
  }

  #fileOf(folder: string): string {
    return join(this.#folder, digestOf(folder) + SUFFIX);
  }
}
