import { randomUUID } from 'node:crypto';
import { existsSync, mkdirSync, readdirSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { projectKey, type Locations } from '../config/locations.ts';
import { orElse } from '../core/errors.ts';
import { isUnder } from '../core/paths.ts';
import { digestOf } from './digest.ts';

const SUFFIX = '.root';

/** The folders that are registered in one project. Each has a file of its own, so processes share them with no lock. */
export class Roots {
  readonly #folder: string;

  constructor({ home, project }: Locations) {
    this.#folder = join(home, 'search', 'roots', projectKey(project));
  }

  /** It forgets a folder that has gone, or that another has absorbed. */
  list(): string[] {
    const recorded = orElse([], () => readdirSync(this.#folder))
      .filter((name) => name.endsWith(SUFFIX))
      .flatMap((name) => orElse('', () => readFileSync(join(this.#folder, name), 'utf8')) || []);
    const present = recorded.filter((root) => existsSync(root));
    const kept = present.filter((root) => !present.some((other) => absorbs(other, root)));
    for (const root of recorded) if (!kept.includes(root)) this.drop(root);
    return kept.sort();
  }

  add(folder: string): void {
    mkdirSync(this.#folder, { recursive: true, mode: 0o700 });
    const draft = join(this.#folder, randomUUID());
    writeFileSync(draft, folder);
    renameSync(draft, this.#fileOf(folder));
  }

  drop(folder: string): void {
    rmSync(this.#fileOf(folder), { force: true });
  }

  #fileOf(folder: string): string {
    return join(this.#folder, digestOf(folder) + SUFFIX);
  }
}

function absorbs(parent: string, child: string): boolean {
  return parent !== child && isUnder(child, parent);
}
