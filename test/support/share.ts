/**
 * Whether to try one of a long series of cuts. With `SHARE=2/5`, only the second of every five is tried. CI takes a share that
 * depends on the commit, so that successive commits try them all.
 */
export function isInShare(index: number): boolean {
  const [, place, parts] = /^(\d+)\/(\d+)$/.exec(process.env.SHARE ?? '1/1') ?? [];
  if (!place || !parts) throw new Error('SHARE must be like 2/5.');
  return index % Number(parts) === Number(place) - 1;
}
