import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'vitest';

/*
 * Each file in `promised/` lists one part of the public interface. A line is `subject: a | b`, and stands for the two
 * facts `subject: a` and `subject: b`, so that a new alternative is an addition and not a change.
 */

/**
 * Fails if a listed fact is no longer true, and separately if a true one is not listed. `ADD_PROMISES=1` adds the new ones
 * to the list. Nothing but an edit by hand takes one off it.
 */
export function expectPromised(list: string, lines: string[]): void {
  const file = join(import.meta.dirname, 'promised', `${list}.txt`);
  const actual = factsIn(lines);
  let promised = factsIn(existsSync(file) ? readFileSync(file, 'utf8').split('\n') : []);
  if (process.env.ADD_PROMISES) {
    promised = new Set([...promised, ...actual]);
    writeFileSync(file, textOf(promised));
  }
  const lost = [...promised].filter((fact) => !actual.has(fact));
  const added = [...actual].filter((fact) => !promised.has(fact));
  expect.soft(lost, `Users rely on these lines of promised/${list}.txt, which no longer hold`).toEqual([]);
  expect.soft(added, `These are new. Add them to promised/${list}.txt, as ADD_PROMISES=1 does`).toEqual([]);
}

function factsIn(lines: string[]): Set<string> {
  return new Set(
    lines.filter(Boolean).flatMap((line) => {
      const [subject, alternatives] = split(line);
      return alternatives?.split(' | ').map((alternative) => `${subject}: ${alternative}`) ?? subject;
    }),
  );
}

function textOf(facts: Set<string>): string {
  const lines = new Map<string, string>();
  for (const fact of [...facts].toSorted()) {
    const [subject, alternative] = split(fact);
    const key = alternative === undefined ? subject : `${subject}:`;
    lines.set(key, lines.has(key) ? `${lines.get(key)} | ${alternative}` : fact);
  }
  return `${[...lines.values()].join('\n')}\n`;
}

function split(line: string): [subject: string, alternatives?: string] {
  const colon = line.indexOf(': ');
  return colon === -1 ? [line] : [line.slice(0, colon), line.slice(colon + 2)];
}
