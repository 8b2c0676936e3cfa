/* Finds the paths of images in a message, as a terminal writes them when a file is dragged onto it or pasted. */

const MOST_IMAGES = 10;
/** Limits on the ends and starts of paths that are tried, so that a long paste full of paths stays quick. */
const MOST_ENDS = 40;
const MOST_STARTS = 8;
const LONGEST_PATH = 1024;

const IMAGE_END = /\.(?:png|jpe?g|gif|webp)(?![\w/-]|\.\w)/gi;
/** Where a path that is not relative may begin. */
const PATH_START = /(?<=^|[\s"'(])(?:~?\/|file:\/)/g;
/** How a shell writes an apostrophe within single quotes. */
const QUOTED_APOSTROPHE = "'\\''";

/** The image paths in a message. A path may hold spaces, so each possible start is tried. A relative path must be alone on its line. */
export function imagePathsIn(message: string, isImage: (path: string) => boolean): string[] {
  const ends = [...message.matchAll(IMAGE_END)].slice(0, MOST_ENDS).map((found) => found.index + found[0].length);
  const verdicts = new Map<string, boolean>();
  const isKnownImage = (path: string): boolean => {
    const verdict = verdicts.get(path) ?? isImage(path);
    verdicts.set(path, verdict);
    return verdict;
  };
  const paths = ends.flatMap((end) => {
    const before = message.slice(Math.max(0, end - LONGEST_PATH), end);
    const line = before.slice(before.lastIndexOf('\n') + 1).replaceAll(QUOTED_APOSTROPHE, "'");
    const absolute = [...line.matchAll(PATH_START)].slice(-MOST_STARTS).map(({ index }) => line.slice(index));
    const endsLine = /^["' ]*(?:\r?\n|$)/.test(message.slice(end, end + LONGEST_PATH));
    const candidates = [...absolute, ...(endsLine ? [line.replace(/^["' ]+/, '')] : [])];
    return [...candidates, ...candidates.map((path) => path.replace(/\\(.)/g, '$1'))].find(isKnownImage) ?? [];
  });
  return [...new Set(paths)].slice(0, MOST_IMAGES);
}
