import { startOf } from '../../core/cuts.ts';
import { MycoError } from '../../core/errors.ts';

const MAX_QUOTE_LENGTH = 1000;
/** How ripgrep starts its advice about flags of its own, which a searcher cannot pass. */
const ADVICE_ON_FLAGS = /\n *Consider enabling/;

/** Hints for the searcher, by the error that ripgrep or grep prints. The first that matches is used. */
const HINTS: [says: RegExp, hint: string][] = [
  [/memory allocation/, 'Look for a `.gitignore` or `.ignore` that is huge, or is a link to a device.'],
  [
    /\\n['"]+ is not allowed/,
    'A match lies within one line. Search for one of the lines, with `context` for the rest.',
  ],
  [/look-around/, 'A query cannot look ahead or behind. Match the text around it too, or use `\\b` or `[^x]`.'],
  [/backreferences/, 'A query cannot refer back to a group. Write the group out again.'],
  [
    /regex|^grep: /,
    'A text query is a regular expression: put a backslash before a bracket that is meant as itself. To find files by name, use the mode `files`.',
  ],
];

/** The error for a search command that printed nothing but `stderr`. */
export function searchFailure(stderr: string): MycoError {
  const [complaint = ''] = stderr.split(ADVICE_ON_FLAGS);
  const hint = HINTS.find(([says]) => says.test(complaint))?.[1];
  return new MycoError('UsageInvalid', `The search failed: ${startOf(complaint.trim(), MAX_QUOTE_LENGTH)}`, { hint });
}
