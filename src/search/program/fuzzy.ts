import fuzzysort from 'fuzzysort';
import picomatch from 'picomatch';
import { MycoError } from '../../core/errors.ts';
import { GLOB_LIMITS, isWithinGlobLimits } from '../../core/globs.ts';

/** Matches paths fuzzily. A query with a `*` is taken as a glob, since that is what a model means by it. */
export function matchPaths(query: string, paths: string[], limit: number): { paths: string[]; total: number } {
  if (query.includes('*')) {
    if (!isWithinGlobLimits(query))
      throw new MycoError('UsageInvalid', `The query is too complex: ${GLOB_LIMITS}.`, { hint: 'Use a simpler one.' });
    const matches = picomatch(query, { dot: true, basename: !query.includes('/') });
    const matching = paths.filter((path) => matches(path));
    return { paths: matching.slice(0, limit), total: matching.length };
  }
  const results = fuzzysort.go(query, paths, { limit, threshold: 0 });
  return { paths: results.map(({ target }) => target), total: results.total };
}
