import { gitCommand, writesFiles } from './dangers.ts';
import { readScript, type Program } from './syntax.ts';

const READERS = new Set(
  `[ basename cat cd cmp comm cut diff dirname du echo egrep false fgrep grep head jq ls md5sum nl od paste pwd readlink
   realpath rev seq sha256sum sleep stat tac tail test tr true type wc which xargs timeout`.split(/\s+/),
);

/** Programs that only read, unless they are given one of these options. */
const WRITING_OPTIONS = new Map(
  Object.entries({
    find: /^-(delete|fls|fprint)/,
    sort: /^(-[a-zA-Z]*o|--o|--co)/,
    rg: /^--(pre|hostname-bin)/,
    tree: /^-[a-zA-Z]*[oR]/,
    printf: /^-v/,
    file: /^(-[a-zA-Z]*C|--c)/,
    git: /^(--ou|--op|-[a-zA-Z]*O|--ext)/,
  }),
);

const GIT_READERS = new Set(
  'blame cat-file describe diff grep log ls-files ls-tree merge-base rev-list rev-parse shortlog show show-ref status'.split(
    ' ',
  ),
);

/** What in a command is not known only to read, if anything. With no sandbox, a list is the only way to be sure. */
export function whatMayWrite(command: string): string | undefined {
  const script = readScript(command);
  if (!script.understood) return 'a command that cannot be parsed';
  if (writesFiles(script)) return 'a redirection to a file';
  const writer = script.programs.find((program) => !onlyReads(program));
  return writer && `\`${writer.words.map((word) => word ?? '…').join(' ') || 'a variable'}\``;
}

function onlyReads({ words, hasEnvironment }: Program): boolean {
  // By the name as written: `./ls` is whatever the project says it is.
  const [name = '', ...args] = words;
  if (hasEnvironment) return false;
  if (READERS.has(name)) return true;
  if (name === 'uniq') return args.every((arg) => arg?.startsWith('-'));
  if (name === 'sed')
    return (
      args[0] === '-n' && /^[\d,$]+p$/.test(args[1] ?? '') && args.slice(2).every((arg) => arg?.[0] !== '-' && arg)
    );
  const writing = WRITING_OPTIONS.get(name);
  if (!writing || args.some((arg) => arg === undefined || writing.test(arg))) return false;
  if (name !== 'git') return true;
  const { options, command } = gitCommand(words);
  return GIT_READERS.has(command ?? '') && options.every((option) => !/^-(c|-config|-exec)/.test(option ?? ''));
}
