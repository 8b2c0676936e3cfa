const LEAVES_IT_FAILING = new RegExp(
  [
    '\\b(?:commit|write|add|create)s? (?:(?:an?|the|intentionally|deliberately) ){0,2}failing (?:\\w+ ){0,2}tests?\\b',
    '\\bleav(?:e|es|ing) (?:it|them|the tests?) (?:failing|red)\\b',
    '\\btests? (?:that |which )?fails? on purpose\\b',
    '\\bexpected:? fail',
    '\\b(?:(?:must|should|expected to) fail|(?:ensure|verify|confirm) (?:it|they|the tests?) fails?)(?= (?:initially|first|until|for now|before impl)|[.)]|$)',
  ].join('|'),
  'gim',
);
const MAKES_IT_PASS =
  /\bexpected:? [^\n]{0,40}\b(?:pass|ok\b|succe|green)|\b(?:it|them|they|tests?) (?:now |all )?pass|(?:\b(?:then|and) |^[\s>*+-]{0,9}|step \d+: |\] |[.;,] )(?:fix|implement)\b|\b(?:write|add)[^\n]{0,20} implementation\b/im;

/** Whether a task adds a failing test ("Write a failing test") and says nothing afterwards about making it pass. */
export function leavesTestFailing(prose: string): boolean {
  const text = prose.replace(/[*`]/g, '');
  const last = [...text.matchAll(LEAVES_IT_FAILING)].at(-1);
  return last !== undefined && /test|spec/i.test(text) && !MAKES_IT_PASS.test(text.slice(last.index));
}
