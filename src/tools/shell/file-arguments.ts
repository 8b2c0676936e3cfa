/* Tells which of a program's arguments are files, for a rule about a path. */
import { operandsOf } from './dangers.ts';
import { UNKNOWN, type Program } from './syntax.ts';

const namesOf = (text: string): Set<string> => new Set(text.split(/\s+/));

/** Programs that name a file without showing what is in it. */
const NAMERS = namesOf('echo printf ls test [ stat touch mkdir cd find git');
const CHANGERS = namesOf('rm mv tee touch truncate chmod unlink shred');
/** Programs whose operands are all files. For others a bare word is more likely a verb, as in `npm run build`. */
const READERS = namesOf(`cat tac head tail less more bat nl od xxd hexdump strings base64 cut sort uniq paste diff cmp
  cp mv tee ln scp rsync tar zip source .`);
/** Programs that take a pattern or a script, and then files. */
const FILTERS = namesOf('grep egrep fgrep rg sed awk jq yq');
const INTERPRETER = /^(node|python[\d.]*)$/;
/** Options that give the pattern or the script, or name a file, so that the first operand may be a file after all. */
const TAKES_FIRST_PLACE = /^(-[a-zA-Z]*[ef]|--[\w-]*(file|regexp|expression))/;

export function filesReadBy(program: Program): string[] {
  const { name, words } = program;
  if (NAMERS.has(name)) return [];
  const startsWithCode = FILTERS.has(name) || INTERPRETER.test(name);
  const operands = operandsOf(program);
  const given = startsWithCode && !words.some((word) => TAKES_FIRST_PLACE.test(word)) ? operands.slice(1) : operands;
  return READERS.has(name) || FILTERS.has(name) ? given : given.filter((word) => /[./]/.test(word));
}

export function filesChangedBy(program: Program): string[] {
  return CHANGERS.has(program.name) ? operandsOf(program) : [];
}

/** Takes the unknown start of a path, which is most often `~` or `$HOME`, for the home folder. */
export function assumingHome(path: string, home: string): string {
  return path.startsWith(`${UNKNOWN}/`) ? home + path.slice(UNKNOWN.length) : path;
}
