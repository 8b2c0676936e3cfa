import { basename } from 'node:path';

export interface Mutation {
  file: string;
  /** All of the file after the change. */
  text: string;
  description: string;
}

const MOST_OF_BEHAVIOUR = 10;
const MOST_OF_SYNTAX = 3;
/** The files that the tests name most share the tries. */
const MOST_FILES = 5;

const TEST = /(^|\/)(tests?|specs?|__tests__)(\/|\.\w+$)|[._-](test|spec|bench)s?\.\w+$|(^|\/)(test_|conftest)[^/]*$/;
const NOT_LIBRARY =
  /(^|\/)(\.|(docs?|examples?|bench\w*|scripts|vendor|fixtures|dist|node_modules)\/)|\.(config|min)\.\w+$|^(setup\.py|build\.rs)$/;

/** A condition or a result. A loop's condition is left alone, since the loop might never end. */
const DECIDES = /^\s*(\} )?(else if|if|elif|elsif|unless|return)\b(?!.*(__name__|TYPE_CHECKING))|^[^/*#]*=> /;

/** Each keeps the types right, so that only running the code shows the fault. */
const SWAPS: [from: string, to: string][] = [
  [' === ', ' !== '],
  [' !== ', ' === '],
  [' == ', ' != '],
  [' != ', ' == '],
  [' is None', ' is not None'],
  [' is not None', ' is None'],
  ['return true', 'return false'],
  ['return false', 'return true'],
  ['return True', 'return False'],
  ['return False', 'return True'],
  [' < ', ' > '],
  [' > ', ' < '],
  [' + ', ' - '],
];

/** Changes that may break the tests, the likeliest first. Those of behaviour come before any that no parser accepts. */
export function mutationsOf(sources: Map<string, string>, under = ''): Mutation[] {
  const tests = [...sources].filter(([file]) => TEST.test(file)).map(([file, text]) => wordsOf(`${file} ${text}`));
  const library = [...sources]
    .filter(([file]) => file.startsWith(under) && !TEST.test(file) && !NOT_LIBRARY.test(file))
    .map(([file, text]) => {
      const name = [...wordsOf(basename(file).replace(/\.\w+$/, ''))];
      return { file, text, mentions: tests.filter((words) => name.every((word) => words.has(word))).length };
    })
    .sort((a, b) => b.mentions - a.mentions || b.text.length - a.text.length);

  const byFile = library.map(({ file, text }) => swapsIn(file, text)).filter((swaps) => swaps.length > 0);
  const inTurn = Array.from({ length: MOST_OF_BEHAVIOUR }, (_, turn) =>
    byFile.slice(0, MOST_FILES).flatMap((swaps) => swaps[turn] ?? []),
  );
  const ofSyntax = library
    .slice(0, MOST_OF_SYNTAX)
    .map(({ file, text }) => ({ file, text: `${text}\n)(\n`, description: `${file}: a syntax error at its end` }));
  return [...inTurn.flat().slice(0, MOST_OF_BEHAVIOUR), ...ofSyntax];
}

function swapsIn(file: string, text: string): Mutation[] {
  const lines = text.split('\n');
  // Rust keeps its unit tests at the end of the file that they test.
  const end = lines.findIndex((line) => line.startsWith('#[cfg(test)]'));
  return lines
    .slice(0, end < 0 ? undefined : end)
    .flatMap((line, index) => {
      const swap = DECIDES.test(line) && SWAPS.find(([from]) => line.includes(from));
      return swap ? [{ index, changed: line.replace(...swap) }] : [];
    })
    .slice(0, MOST_OF_BEHAVIOUR)
    .map(({ index, changed }) => ({
      file,
      text: lines.with(index, changed).join('\n'),
      description: `${file}:${index + 1}: ${changed.trim()}`,
    }));
}

function wordsOf(text: string): Set<string> {
  return new Set(text.toLowerCase().match(/[a-z\d]+/g));
}
