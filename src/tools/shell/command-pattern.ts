/* Matches the command of a rule, such as `git push *`, against what a script runs. */
import { UNKNOWN, type Program } from './syntax.ts';

/** Whether a program is written as the pattern says. This is the strict match, for a rule that allows. */
export function isSpelled(pattern: string, { words }: Pick<Program, 'words'>): boolean {
  const [wanted, text] = [wordsOf(pattern).join(' '), words.join(' ')];
  return matchesWildcards(wanted, text) || (wanted.endsWith(' *') && matchesWildcards(wanted.slice(0, -2), text));
}

/** Whether a program does what the pattern says, wherever its folder and options are. This is for a rule that denies or asks. */
export function amountsTo(pattern: string, program: Program): boolean {
  const words = [program.name, ...program.words.slice(1)];
  if (isSpelled(pattern, program) || isSpelled(pattern, { words })) return true;
  const [name = '', ...wanted] = wordsOf(pattern);
  if (name.split('/').at(-1) !== program.name) return false;
  const isOpen = wanted.at(-1)?.endsWith('*') ?? false;
  const given = words.slice(1);
  const options = optionsIn(given);
  const hasOptions = optionsIn(wanted).every((option) => options.some((has) => matchesWildcards(option, has)));
  const operands = wanted.filter((word, at) => !word.startsWith('-') && !(word === '*' && at === wanted.length - 1));
  let found = 0;
  for (const [at, word] of given.entries()) {
    if (word.startsWith('-')) continue;
    if (found < operands.length && matchesWildcards(operands[found] ?? '', word)) found += 1;
    // A word after an option may be its value, as in `git -C folder push`.
    else if (!given[at - 1]?.startsWith('-') && (found < operands.length || !isOpen)) return false;
  }
  return hasOptions && found === operands.length && (isOpen || options.length === optionsIn(wanted).length);
}

/** Whether a part of the program that is known only when it runs, as in `git $VERB`, could make it match. */
export function mayAmountTo(pattern: string, { name, words }: Program): boolean {
  const text = [name, ...words.slice(1)].join(' ');
  const [known = ''] = text.split(UNKNOWN);
  const [start = ''] = wordsOf(pattern).join(' ').split('*');
  const isAlias = name === 'git' && start.startsWith('git ') && words.some((word) => word.startsWith('alias.'));
  return isAlias || (known !== text && start.startsWith(known));
}

/** How many words a pattern spells out before its first wildcard. */
export function literalWordsOf(pattern: string): number {
  return (wordsOf(pattern).join(' ').split('*')[0] ?? '').split(' ').filter(Boolean).length;
}

/** Whether all of `text` matches a pattern in which `*` is any text. It takes linear time. */
export function matchesWildcards(pattern: string, text: string): boolean {
  const [first = '', ...rest] = pattern.split('*');
  const last = rest.pop();
  if (last === undefined) return pattern === text;
  let at = first.length;
  for (const part of rest) {
    const start = text.indexOf(part, at);
    if (start === -1) return false;
    at = start + part.length;
  }
  return text.startsWith(first) && text.endsWith(last) && text.length - last.length >= at;
}

function wordsOf(pattern: string): string[] {
  const words = pattern.replace(/:\*$/, ' *').replaceAll(/["']/g, '').trim().split(/\s+/);
  return words.map((word) => word.replace(/^(~|\$HOME\b)/, UNKNOWN));
}

/** The options among `words`, with `-rf` as `-r` and `-f`. */
function optionsIn(words: string[]): string[] {
  const options = words.filter((word) => word.startsWith('-'));
  return options.flatMap((word) =>
    /^-[a-z]+$/i.test(word) ? word.slice(1).replaceAll(/./g, ' -$&').trim().split(' ') : word,
  );
}
