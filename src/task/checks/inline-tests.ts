/* Separates a Rust file's tests from its code. Paths cannot tell the two apart, since they share the file. */

import type { ChangedFile } from '../change.ts';
import { findBlocks } from '../test-cases/blocks.ts';
import type { Language } from '../test-cases/language.ts';
import { testLanguageOf } from '../test-cases/languages.ts';
import { Source, TooIntricate } from '../test-cases/source.ts';
import { isTestFile } from '../test-files.ts';

const FOR_TESTS = /#\[cfg\((?:all\()?test\b/;
const FOUND_BY_CARGO = /(?:^|\/)(?:tests\/[^/]+(?:\/main)?|src\/(?:lib|main))\.rs$/;

/** Whether a file is compiled only once code declares it with `mod`. Cargo finds the files directly in `tests/` by itself. */
export function isNewRustModule({ path, before }: ChangedFile): boolean {
  return !before && path.endsWith('.rs') && !FOUND_BY_CARGO.test(path);
}

/** The file's old code with its new `#[cfg(test)]` modules. Undefined unless it is Rust, and those have changed. */
export function withoutCodeChanges({ path, before, after }: ChangedFile): string | undefined {
  const language = testLanguageOf(path);
  if (!language?.hasInlineTests || isTestFile(path) || after?.text === undefined) return undefined;
  if (before && before.text === undefined) return undefined;
  try {
    const old = split(before?.text ?? '', language);
    const { tests } = split(after.text, language);
    return tests === old.tests ? undefined : `${old.code.trimEnd()}\n\n${tests}\n`.trimStart();
  } catch (error) {
    if (error instanceof TooIntricate) return undefined;
    throw error;
  }
}

/**
 * Splits a file into its top-level test modules and the rest. A nested one stays with the code, since moving it would change
 * its meaning.
 */
function split(text: string, language: Language): { code: string; tests: string } {
  const source = new Source(text, language);
  const code: string[] = [];
  const tests: string[] = [];
  let codeStart = 0;
  let outerEnd = 0;
  for (const { start, end, body } of findBlocks(source, language, language.group)) {
    if (start < outerEnd) continue;
    outerEnd = end;
    if (!FOR_TESTS.test(source.codeOf({ start, end: body.start }))) continue;
    code.push(source.text.slice(codeStart, start));
    tests.push(source.text.slice(start, end));
    codeStart = end;
  }
  return { code: code.join('') + source.text.slice(codeStart), tests: tests.join('\n\n') };
}
