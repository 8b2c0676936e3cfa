/* Patterns for the output that differs between identical runs of a command, such as times and ids. Each takes linear time. */

const NUMBER = String.raw`\d{1,12}(?:[.,]\d{1,12})?`;
const TIME_UNIT = '(?:[nµμum]?s|(?:milli)?sec(?:ond)?s?|m|min(?:ute)?s?|h|hours?)';

/** The order matters: a date must be replaced before the clock time in it, and a UUID before a pattern matches part of it. */
const NOISE = {
  uuid: /\b[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}\b/gi,
  spillFile: /\b[\da-f]{8}(?:-[\da-f]{4})?\.log\b/g,
  truncatedBytes: /(?<=\[Output truncated: )\d+ of \d+/g,
  job: /\bjob-\d+/g,

  date: /\b\d{4}[-/]\d\d[-/]\d\d(?:[T _]\d\d[:_-]\d\d[:_-]\d\d(?:[.,_]\d{1,9})?)?/g,
  // Not after a colon or a name, where `12:34` is a line and a column.
  clockTime: /(?<![\w:.])\d{1,2}:\d\d(?::\d\d)?(?:[.,]\d{1,9})?(?![\d:])/g,
  // Seconds since 1970, or thousandths, millionths or billionths of them.
  epochTime: /\b1[7-9]\d{8}(?:\.\d{1,9}|(?:\d{3}){0,3})\b/g,
  duration: new RegExp(String.raw`(?<![\w.])(?:${NUMBER} ?${TIME_UNIT}(?![a-z]) ?){1,4}`, 'g'),
  labelledDuration: new RegExp(String.raw`\b(?:duration|elapsed|took|time)(?:_?ms)?["':= ]{1,4}${NUMBER}`, 'gi'),

  labelledPid: /\b(?:p?pid|process|thread)["':=#( ]{0,4}\d+\b(?! of |\/)/gi,
  // As in `sshd[812]:`, `(node:812)`, `==812==`, and bash's `line 1: 812 Killed`.
  barePid: /(?<=\w\[)\d+(?=\]:)|(?<=\(node:)\d+|(?<===)\d+(?===)|(?<=line \d{1,6}:) +\d+(?= [A-Z])/g,
  memoryAddress: /\b0x[\da-f]{8,16}\b/gi,

  inTemporaryFolder: /\/(?:tmp|T)\/[\w.-]+/g,
  temporaryName: /\b(?:\.?tmp[\w.-]{6,}|(?:pytest-|go-build)\d+)/g,
  // The six characters that `mkdtemp` adds. A capital tells them from a word or a counter.
  randomSuffix: /-(?=[a-z\d]{0,5}[A-Z])[A-Za-z\d]{6}\b/g,
};

/** A tool's output with its times, process ids and made-up names blanked. Other numbers may show progress. */
export function withoutNoise(output: string): string {
  const blanked = Object.values(NOISE).reduce((rest, noise) => rest.replace(noise, '#'), output);
  // Runs of spaces are collapsed too, since a column's padding depends on the width of the number that was blanked.
  return blanked.replace(/[ \t]+/g, ' ');
}
