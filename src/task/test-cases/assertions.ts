/* Finds the assertions of a file that can fail, and the rows of its tables of cases. */

import type { Language } from './language.ts';
import { contains, type Source, type Span } from './source.ts';

/** An assertion, or a row of a table of cases. */
export interface Check {
  at: number;
  /** Its tokens, so that two checks which differ only in layout are equal. */
  key: string;
  words: string[];
  isRow: boolean;
}

/** The words of languages and of test frameworks, which say nothing about what a test is for. */
const KEYWORDS = new Set(
  `async await function def fn func fun void public var let const mut val new return pass do end if else for in of is not
  and or t self this it test testing pytest to be eq ok equal equals deep strict that _ T Assert Assertions require
  Equal Error Errorf Fatal Fatalf strictEqual deepEqual deepStrictEqual`.split(/\s+/),
);
const MATCHER = /^(?:assert|expect|refute|should|must_|wont_|be_|to[A-Z]|is[A-Z])/;
const CONSTANT = /^(?:["\d-]|(?:true|false|null|nil|none|undefined)$)/i;

/** An assertion that always fails, and so means something wherever it is reached. */
const FAILS = /^(?:\w+\.)?(?:fail|flunk|panic|unreachable|Error|Fatal|Fail)|^assert\w*!?[ (]+(?:false|False|0)\b/;
const ALWAYS_TRUE = /(?:\|\||\bor) [tT]rue\b|[( ][tT]rue (?:\|\||or\b)/;
/** An assertion whose subject is what stands before it, as in `total.must_equal 3` and `.expect(200)`. */
const FOLLOWS_SUBJECT = /^\.|^should/;

/** The names and values among `tokens` that are the test's own. */
export function wordsOf(tokens: string[]): string[] {
  return tokens.filter((token) => /^["\p{L}\w$]|^-\d/u.test(token) && !KEYWORDS.has(token) && !MATCHER.test(token));
}

export function isConstant(word: string): boolean {
  return CONSTANT.test(word);
}

export function findChecks(source: Source, language: Language, deadCode: Span[]): Check[] {
  const assertions = source.find(language.assertion).flatMap((match) => readAssertion(source, match) ?? []);
  const rows = source.find(language.table).flatMap(({ end }) => readRows(source, end - 1));
  return [...assertions, ...rows].filter(({ at }) => !deadCode.some((span) => contains(span, at)));
}

function readAssertion(source: Source, match: Span): Check | undefined {
  const line = source.lineAt(match.start);
  const lead = source.code.slice(Math.max(line.start, match.start - 200), match.start);
  if (/^\s*(?:import|from|use)\b|\b(?:def|function|func|fn|void|fun) $/.test(lead)) return undefined;

  const head = source.codeOf(match);
  const isMethod = /(?<!\b(?:self|Assert|Assertions|t|console|chai))\.$/.test(lead) || FOLLOWS_SUBJECT.test(head);
  const isChained = isMethod && head.endsWith('(');
  const end = isChained ? source.after(match.end - 1) : source.statementEnd(match.start);
  const code = source.codeOf({ start: match.start, end });
  const fails = FAILS.test(code);
  const start = fails ? conditionStart(source, line) : isMethod && !isChained ? match.start - lead.length : match.start;
  const check = checkOf(source, { start, end }, false);
  const isVacuous =
    !fails && !isMethod && (check.words.every(isConstant) || comparesWithItself(code) || ALWAYS_TRUE.test(code));
  return isVacuous ? undefined : { ...check, at: match.start };
}

/** A plain failure says nothing without the `if` above it. */
function conditionStart(source: Source, line: Span): number {
  const above = source.lineAt(Math.max(line.start - 1, 0));
  return /^\s*if\b/.test(source.codeOf(above)) ? above.start : Math.max(line.start, line.end - 500);
}

function comparesWithItself(code: string): boolean {
  const [, left, right] = /^[\w.!]+[ (]([\w.]+)(?:, ?| ===? |\)\.to\w*(?: eq)?\()([\w.]+)\)?$/.exec(code.trim()) ?? [];
  return left !== undefined && left === right;
}

/** The elements of the list whose bracket is at `open`. */
function readRows(source: Source, open: number): Check[] {
  const rows: Check[] = [];
  const close = source.after(open) - 1;
  for (let start = open + 1; start < close;) {
    const end = Math.min(source.next(',)]}', start), close);
    rows.push(checkOf(source, { start, end }, true));
    start = end + 1;
  }
  return rows.filter(({ key }) => key !== '');
}

function checkOf(source: Source, span: Span, isRow: boolean): Check {
  const tokens = source.tokensOf(span);
  return { at: span.start, key: tokens.join(' '), words: wordsOf(tokens), isRow };
}
