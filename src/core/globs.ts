export const MOST_GLOBS = 1000;
const LONGEST_GLOB = 1000;
/** The most wildcards in a glob. The time to match one grows as a power of their number. */
const MOST_WILDCARDS = 8;

export const GLOB_LIMITS = `a glob may have at most ${LONGEST_GLOB} characters, and ${MOST_WILDCARDS} wildcards and groups`;

export function isWithinGlobLimits(glob: string): boolean {
  return glob.length <= LONGEST_GLOB && (glob.match(/\*+|[{(]/g)?.length ?? 0) <= MOST_WILDCARDS;
}
