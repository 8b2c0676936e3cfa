import { gitCommand } from './dangers.ts';
import { readScript, UNKNOWN, writesFiles, type Program } from './syntax.ts';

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

/** A sed script that only prints, such as `10,20p` or `/from/,/to/p`. Other commands of sed can write. */
const SED_PRINT = /^((\d+|\$|\/[^/\ufffc\\]*\/),?){1,2}p$/;

const GIT_READERS = new Set(
  'blame cat-file describe diff grep log ls-files ls-tree merge-base rev-list rev-parse shortlog show show-ref status'.split(
    ' ',
  ),
);

/** Names the first part of a command that is not known to be read-only. With no sandbox, only an allow-list can ensure that. */
export function whatMayWrite(command: string): string | undefined {
  const script = readScript(command);
  if (!script.understood) return 'a command that cannot be parsed';
  if (writesFiles(script)) return 'a redirection to a file';
  const writer = script.programs.find((program) => !onlyReads(program));
  if (!writer) return undefined;
  const shown = [...writer.variables.map((name) => `${name}=…`), ...writer.words].join(' ');
  return `\`${shown.replaceAll(UNKNOWN, '…').trim()}\``;
}

function onlyReads({ words, variables }: Program): boolean {
  // The name is matched as written, since `./ls` could be any program.
  const [name = '', ...args] = words;
  if (variables.some((variable) => !/^(LC_\w+|LANG|TZ)$/.test(variable))) return false;
  if (READERS.has(name)) return true;
  // An argument that is known only at run time could be an option that makes the program write.
  if (args.some((arg) => arg.startsWith(UNKNOWN) || (arg.startsWith('-') && arg.includes(UNKNOWN)))) return false;
  if (name === 'uniq') return args.every((arg) => arg.startsWith('-'));
  if (name === 'sed')
    return args[0] === '-n' && SED_PRINT.test(args[1] ?? '') && !args.slice(2).some((arg) => arg.startsWith('-'));
  const writing = WRITING_OPTIONS.get(name);
  if (!writing || args.some((arg) => writing.test(arg))) return false;
  return name !== 'git' || gitOnlyReads(words);
}

function gitOnlyReads(words: string[]): boolean {
  const { options, command, args } = gitCommand(words);
  if (options.some((option) => /^-(c|-config|-exec)/.test(option))) return false;
  const onlyLists =
    ['branch', 'tag', 'remote'].includes(command) &&
    args.every((arg) => /^(-[arvl]+|--list|--show-current)$/.test(arg));
  return onlyLists || GIT_READERS.has(command);
}
