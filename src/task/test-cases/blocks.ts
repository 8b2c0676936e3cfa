/* Finds where a file's tests and groups begin and end, and which of its code cannot fail a test. */

import { anyOf, type Language } from './language.ts';
import type { Source, Span } from './source.ts';

/** A test or a group. It starts at its decorators. */
export interface Block extends Span {
  name: string;
  body: Span;
}

/** A statement that leaves a test, or the whole program, as if it had passed. */
const LEAVE =
  /(?:return(?: (?:None|nil|true|Ok\(\(\)\)|done\(\)))?|next|(?:process\.|sys\.|os\.)?_?[eE]xit(?:\(0?\)| 0)?)/;
const LEAVE_ON_OWN_LINE = new RegExp(`(?<=^[ \\t]{0,80})${LEAVE.source}(?= *(?:;|$))`, 'gm');
const LEAVE_AT_ONCE = new RegExp(
  `^\\s*(?:(?:if|unless)\\b[^\\n]{0,200}?\\s+)?${LEAVE.source} *(?:[;}\\n]|if\\b|unless\\b)`,
);
/** What a handler does if it lets a failure through. */
const PASSES_ON = anyOf(
  /\b(?:throw|raise|reject|fail\w*|abort|exitCode)\b/,
  /\b(?:done|exit|push|append|add)\((?![0)])/,
  /\+\+|\+=|[^=!]= /,
);

export function findBlocks(source: Source, language: Language, pattern: RegExp | undefined): Block[] {
  return [...(pattern ? source.code.matchAll(pattern) : [])].flatMap((match) => {
    const head = { start: match.index, end: match.index + match[0].length };
    const { body, end } = BODIES[language.blocks](source, head);
    const named = match.groups?.name;
    const title = /^[\s(]*"_*"/.exec(source.code.slice(body.start, Math.min(body.end, body.start + 500)));
    const titleEnd = named === undefined ? body.start + (title?.[0].length ?? 0) : body.start;
    const nameSpan =
      named === undefined ? { start: body.start, end: titleEnd } : { start: head.end - named.length, end: head.end };
    const name = source.tokensOf(nameSpan).join(' ').replace(/^"/, '');
    // A call with neither a title nor a function is to some other function called `test`.
    if (language.blocks === 'call' && !title && !/=>|\bfunction\b/.test(source.codeOf(body))) return [];
    return [{ name, start: source.decoratedStart(head.start), end, body: { start: titleEnd, end: body.end } }];
  });
}

/** The calls of the file's own macros that make tests. Each is named by its first word. */
export function findMacroTests(source: Source, { testMacro }: Language): Block[] {
  const macros = new Set([...(testMacro ? source.code.matchAll(testMacro) : [])].map(({ groups }) => groups?.name));
  if (macros.size === 0) return [];
  return [...source.code.matchAll(/\b(\w+)! ?(?=[({](\s*\w*))/g)]
    .filter(([, macro]) => macros.has(macro))
    .map(({ 0: head, 2: name = '', index: start }) => {
      const open = start + head.length;
      const end = source.after(open);
      return {
        name: name.trim(),
        start: source.decoratedStart(start),
        end,
        body: { start: open + 1 + name.length, end: end - 1 },
      };
    });
}

const BODIES: Record<Language['blocks'], (source: Source, head: Span) => { body: Span; end: number }> = {
  /** The body is the arguments of the last call, as in `it.each(rows)(title, run)`. */
  call(source, head) {
    let start = source.next('(', head.end);
    while (source.code[source.after(start)] === '(') start = source.after(start);
    const end = source.after(start);
    return { body: { start: start + 1, end: end - 1 }, end };
  },
  braces(source, head) {
    const start = source.next('{;', head.end);
    const end = source.after(start);
    return { body: { start: start + 1, end: end - 1 }, end };
  },
  indentation(source, head) {
    const end = source.indentedEnd(head.start);
    const hasParameters = source.code[head.end] === '(' && source.codeOf(head).includes('def ');
    return { body: { start: hasParameters ? source.after(head.end) : head.end, end }, end };
  },
};

/** What comes just before the first statement of a body. */
const OPENERS: Record<Language['blocks'], RegExp> = {
  call: /=>\s*\{?|\bfunction\b[^{]{0,200}\{/,
  braces: /^/,
  indentation: /\bdo\b|:$|:(?= )|\{|$/m,
};

/** The statements of a block's body, without the start of the function that holds them. */
export function statementsOf(source: Source, { blocks }: Language, body: Span): Span {
  const match = OPENERS[blocks].exec(source.codeOf(body));
  return { start: body.start + (match ? match.index + match[0].length : 0), end: body.end };
}

/** Whether the first of `statements` leaves the test, always or under a condition. */
export function leavesAtOnce(source: Source, statements: Span): boolean {
  const afterDocstring = source.codeOf(statements).replace(/^\s*"_*"/, '');
  return LEAVE_AT_ONCE.test(`${afterDocstring.trimStart()}\n`);
}

/** The code that never runs, or whose failures are caught and dropped. */
export function findDeadCode(source: Source, language: Language): Span[] {
  const afterLeaving = source.find(LEAVE_ON_OWN_LINE).map(({ start, end }) => ({
    start: end,
    end: source.indentedEnd(start, source.indentAt(start) - 1),
  }));
  const neverRun = source.find(language.deadBlock).map(({ start }) => ({ start, end: source.indentedEnd(start) }));
  return [...afterLeaving, ...neverRun, ...findSwallowed(source, language)];
}

function findSwallowed(source: Source, language: Language): Span[] {
  const hasBraces = language.blocks !== 'indentation';
  const endOf = (at: number): number => (hasBraces ? source.after(source.next('{', at)) : source.indentedEnd(at));
  const tries = source.find(/\b(?:try|begin)\b/g).map(({ start }) => ({ start, end: endOf(start) }));
  return tries.filter(({ end }) => {
    const start = end + source.code.slice(end, end + 500).search(/\S/);
    if (source.find(language.catchAll, { start, end: start + 200 })[0]?.start !== start) return false;
    const handler = { start, end: endOf(start) };
    return [PASSES_ON, language.assertion].every((pattern) => source.find(pattern, handler).length === 0);
  });
}
