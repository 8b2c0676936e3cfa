/* Finds the file paths that a task's text mentions, which become the task's `files`. */

const MAX_PATH_LENGTH = 500;
const EXTENSIONS =
  'c|cc|cfg|conf|cpp|cs|csproj|css|dart|exs?|go|gradle|graphql|h|hpp|html|http|ini|java|jsonc?|[cm]?[jt]sx?|kts?|lock|' +
  'lua|mdx?|mod|php|prisma|properties|proto|ps1|py|rb|rs|scala|scss|sh|sql|svelte|swift|tf|toml|txt|vue|xml|ya?ml|zig';
const BARE_FILE = new RegExp(
  `[^.]\\.(${EXTENSIONS})$|^(Makefile|Dockerfile|Gemfile|\\.env[\\w.]*|\\.\\w+(ignore|rc))$`,
);
const LIBRARY = /^(node|next|nuxt|vue|react|express|nest|three|d3|chart|p5|alpine|ember|angular)\.js$/i;
/** A line that lists files, such as `**Files:**` or `- Modify: src/a.ts`. */
const FILES_LABEL =
  /^[\s>*_+-]*(?:(?:new |target )?files?(?: to \w+| changed| touched)?|paths?|create|modify|update|edit|delete|tests?|文件|ファイル|archivos?|файлы?)[\s*_]*[:：]/i;
const COMMAND_LABEL = /^[\s>*_+-]*(?:run|expected|verify|see|reference)s?[\s*_]*:/i;
/** A possible path: text in backticks (group 1), the target of a Markdown link (group 2), or a bare word. */
const TOKEN = /`([^`]{1,300})`|\[[^[\]]{0,300}\]\(([^()\s]{1,300})\)|[\w.@~/\\*[][\w.@~/\\*[\]{}()+:#%?=&-]*/g;

/** Strips backticks, link syntax, `./` and a line number or anchor: `./a.ts:10` gives `a.ts`. Undefined for a URL. */
export function cleanPath(written: string): string | undefined {
  if (written.length > MAX_PATH_LENGTH) return undefined;
  const target = /^\[[^\]]*\]\((.*)\)$/.exec(written)?.[1] ?? /^`([^`]+)`/.exec(written)?.[1] ?? written;
  if (target.includes('://')) return undefined;
  return target.replace(/(?::L?\d|#L\d|::).*$/, '').replace(/^(\.\/)+/, '') || undefined;
}

/** The paths that lines of prose mention. Doubtful ones are included, since a wrong guess only costs parallelism. */
export function pathsIn(lines: string[]): string[] {
  const paths = lines.flatMap((line) => {
    if (COMMAND_LABEL.test(line)) return [];
    const isListed = FILES_LABEL.test(line);
    return [...line.matchAll(TOKEN)].flatMap(([word, code, link]) => {
      const path = cleanPath(code ?? link?.replace(/#.*/, '') ?? withoutPunctuation(word))?.replaceAll('\\', '/');
      return path && isPath(path, isListed && code !== undefined) ? [path] : [];
    });
  });
  return [...new Set(paths)];
}

/** The files on lines such as `**File:**` and `- Modify:`, and in the list under such a line. */
export function listedPaths(lines: string[]): string[] {
  let inList = false;
  const listing = lines.filter((line) => {
    inList = FILES_LABEL.test(line) || (inList && /^\s*([-*+]\s(?!\[.\])|$)/.test(line));
    return inList;
  });
  return pathsIn(listing);
}

function withoutPunctuation(word: string): string {
  return word.length > MAX_PATH_LENGTH
    ? ''
    : word.replace(/^\*\*(?!\/)|^\[(?!.*\]\/)/, '').replace(/(?:[.:?)\]]|(?<![/*])\*\*)+$/, '');
}

function isPath(path: string, isListed: boolean): boolean {
  // Rule out routes and outside paths (`/api`, `~/x`, `../x`), packages (`@scope/x`), flags and host names.
  if (/^[/~@$-]|^\.\.|[:=<>"'|]|^[\w-]+\.(com|org|io|dev|net)\//.test(path) || !/\p{L}/u.test(path)) return false;
  if (/\s/.test(path) && !(isListed && /^\S*\/.*\.\w+$/.test(path))) return false;
  if (!path.includes('/')) return BARE_FILE.test(path) && !LIBRARY.test(path);
  return (
    isListed || (/\/$|\/\*+$|\.[a-z]\w{0,9}$|\}$/i.test(path) && !LIBRARY.test(path.slice(path.lastIndexOf('/') + 1)))
  );
}
