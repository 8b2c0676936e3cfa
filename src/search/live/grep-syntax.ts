/** One character of a regular expression, with its backslash if it has one. */
const TOKEN = /\\?./gs;
/** The operators that grep writes with a backslash, and that mean themselves without one. */
const OPERATOR = /^\\?[|(){}+?]$/;
const EMPTY_ALTERNATIVE = /^\\\||\\\|\\\||\\\|$/;

/**
 * What a pattern with grep's `\|` may mean in the usual syntax: first as grep would read it, and then with only that
 * operator changed. There is none if the bars are plainly meant as themselves, as in `a \|\| b`.
 */
export function readingsAsGrep(pattern: string): string[] {
  const tokens: string[] = pattern.match(TOKEN) ?? [];
  if (!tokens.includes('\\|') || tokens.includes('|') || EMPTY_ALTERNATIVE.test(pattern)) return [];
  const swapped = (token: string): string => (token.length > 1 ? token.slice(1) : `\\${token}`);
  const asGrep = tokens.map((token) => (OPERATOR.test(token) ? swapped(token) : token));
  const barsOnly = tokens.map((token) => (token === '\\|' ? '|' : token));
  return [...new Set([asGrep.join(''), barsOnly.join('')])];
}
