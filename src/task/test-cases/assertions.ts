/* Finds the assertions of a file that can fail, and the rows of its tables of cases. */

import { anyOf, type Language } from './language.ts';
import { contains, type Source, type Span } from './source.ts';

/** An assertion, or a row of a table of cases. */
export interface Check {
  at: number;
  /** The check's tokens, so that two checks which differ only in layout are equal. */
  key: string;
  words: string[];
  isRow: boolean;
}

/** The words of languages and of test frameworks, which say nothing about what a test is for. */
const KEYWORD_LIST = `async await function def fn func fun void public var let const mut val new return pass do end if
  else for in of is not and or t self this it test testing pytest to be eq ok equal equals deep strict that _ T Assert
  Assertions require console log print println Log Logf Equal Error Errorf Fatal Fatalf strictEqual deepEqual
  deepStrictEqual`;
const KEYWORDS = new Set(KEYWORD_LIST.split(/\s+/));
const MATCHER = /^(?:assert|expect(?!ed)|refute|should|must_|wont_|be_|to[A-Z]|is[A-Z])/;
const CONSTANT = /^(?:["\d-]|(?:true|false|null|nil|none|undefined)$)/i;

/** An assertion that always fails, and so means something wherever it is reached. */
const FAILS = /^(?:\w+\.)?(?:fail|flunk|panic|unreachable|Error|Fatal|Fail)|^assert\w*!?[ (]+(?:false|False|0)\b/;
/** The usual frameworks' assertions, which prove nothing if given only constants. A project's own, like `assertParses("1")`, may. */
const STANDARD =
  /^(?:assert|refute|expect|require|t)(?:\.\w+|_?(?:is|not)*_?(?:eq|ne|equals?|true|false|that|same|null|nil|none))?\b/i;
/** What may stand beside constants in a comparison: a chain of matchers, an operator, and the `t` of a Go test. */
const COMPARING = anyOf(/\)\s*(?:\.\w+)+/, /\b(?:is|not|and|or|in|be|be_\w+|eq|eql)\b/, /^\(t,/);
const ALWAYS_TRUE = /(?:\|\||\bor) [tT]rue\b|[( ][tT]rue (?:\|\||or\b)/;
/** An assertion whose subject is what stands before it, as in `total.must_equal 3` and `.expect(200)`. */
const FOLLOWS_SUBJECT = /^\.|^(?:should|must_|wont_)/;

/** The names and values among `tokens` that are the test's own. */
export function wordsOf(tokens: string[]): string[] {
  return tokens.filter((token) => /^["\p{L}\w$]|^-\d/u.test(token) && !KEYWORDS.has(token) && !MATCHER.test(token));
}

export function isConstant(word: string): boolean {
  return CONSTANT.test(word);
}

/** The checks that can fail, in the order of the file. */
export function findChecks(source: Source, language: Language, deadCode: Span[]): Check[] {
  const assertions = source.find(language.assertion).flatMap((match) => readAssertion(source, match) ?? []);
  const rows = source.find(language.table).flatMap(({ end }) => readRows(source, end - 1));
  return [...assertions, ...rows]
    .filter(({ at }) => !deadCode.some((span) => contains(span, at)))
    .sort((a, b) => a.at - b.at);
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
  if (!fails && !isMethod && cannotFail(code, source.text.slice(match.start, end))) return undefined;
  const subjectStart = isMethod && !isChained ? match.start - lead.length : match.start;
  const start = fails ? conditionStart(source, match.start) : subjectStart;
  return { ...checkOf(source, { start, end }, false), at: match.start };
}

function cannotFail(code: string, text: string): boolean {
  if (!STANDARD.test(code)) return false;
  const operands = code.replace(STANDARD, '').replace(COMPARING, ' ');
  const isInterpolated = /[$#]\{/.test(text);
  const hasOnlyConstants = !isInterpolated && (operands.match(/"_*"|\d[\d.]*|[\p{L}\w$]+/gu) ?? []).every(isConstant);
  const lacksMatcher = code.startsWith('expect(') && !/\)\s*\.|[=<>]/.test(code);
  return hasOnlyConstants || lacksMatcher || comparesWithItself(code) || ALWAYS_TRUE.test(code);
}

/** The failures that a plain script brings about by itself, as in `if (sum !== 3) throw new Error()`. */
export function findOwnFailures(source: Source, deadCode: Span[]): Check[] {
  return source
    .find(/\b(?:throw|raise|abort)\b|\bexit[( ]1/g)
    .filter(({ start }) => !deadCode.some((span) => contains(span, start)))
    .map(({ start, end }) => checkOf(source, { start: conditionStart(source, start), end }, false));
}

/** Where the check for a bare failure such as `throw` starts: at the `if` above it, if any, since that says what is checked. */
function conditionStart(source: Source, at: number): number {
  const line = source.lineAt(at);
  const above = source.lineAt(Math.max(line.start - 1, 0));
  const isBelowCondition = source.indentAt(above.start) < source.indentAt(at) && /\bif\b/.test(source.codeOf(above));
  return Math.max(isBelowCondition ? above.start : line.start, at - 500);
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
