/* Parses a shell command into the programs that it may run and the files that it may write. */
import { posix } from 'node:path';
import { forEachChild, parse, type Command, type SyntaxNode, type Word, type WordPart } from 'unbash';

/** Replaces a part of a word that is known only when the shell runs, such as a variable. */
export const UNKNOWN = '\ufffc';

/** One program that a script may run. */
export interface Program {
  /** The program's name, without its folder. */
  name: string;
  /** The name as written, and the arguments. */
  words: string[];
  /** The variables that are set in front of the program. */
  variables: string[];
  /** The programs whose output this one gets, through a pipe or a substitution. */
  sources: Program[];
  /** The program that runs this one, such as `sudo` for `sudo rm`. */
  wrapper?: Program;
}

/** All that a script may do, at any depth: in chains, substitutions, wrappers and `bash -c`. */
export interface Script {
  programs: Program[];
  /** The targets of output redirections. */
  writes: string[];
  /** False if part of the script could not be parsed. */
  understood: boolean;
  /** Whether the script has syntax that can set a shell variable, such as a loop, arithmetic or `${A:=b}`. */
  maySetVariables?: boolean;
}

export const SHELLS = new Set(['sh', 'bash', 'zsh', 'dash', 'ksh', 'fish']);

/** Programs that run another, with those of their options that take a value. */
const WRAPPERS = new Map(
  Object.entries({
    sudo: '-u -g -p -C -D --user --group',
    doas: '-u',
    env: '-u -C --unset --chdir',
    nice: '-n --adjustment',
    ionice: '-c -n',
    timeout: '-s -k --signal --kill-after',
    flock: '-w -E --timeout',
    watch: '-n --interval',
    xargs: '-I -n -P -L -d -a -E -s --max-args --max-procs',
    stdbuf: '-i -o -e',
    time: '-f -o',
    exec: '-a',
    nohup: '',
    setsid: '',
    chroot: '',
    command: '',
    builtin: '',
    busybox: '',
  }),
);
/** Wrappers that take one operand of their own before the program. */
const HAS_OPERAND = new Set(['timeout', 'flock', 'chroot']);

/** The syntax that sets no variable by itself. */
const PLAIN_NODES = new Set(
  `Script Statement AndOr Pipeline Command Redirect FileDescriptor HereDoc HereDocDelimiter HereDocBody Word Literal Glob
  SingleQuoted DoubleQuoted AnsiCQuoted SimpleExpansion`.split(/\s+/),
);

const DEEPEST_NESTING = 8;

export function readScript(source: string): Script {
  const script: Script = { programs: [], writes: [], understood: true };
  new Reader(script, 0).read(source, []);
  return script;
}

/** Whether a redirection goes anywhere that keeps what is written. */
export function writesFiles({ writes }: Script): boolean {
  return writes.some((path) => !/^\/dev\/(null|stdout|stderr)$/.test(path));
}

/** The folders that a `find` starts from. */
export function rootsOfFind([, ...args]: string[]): string[] {
  const end = args.findIndex((word) => /^[-(!]/.test(word));
  return end === 0 ? ['.'] : args.slice(0, end === -1 ? undefined : end);
}

class Reader {
  constructor(
    private readonly script: Script,
    private readonly depth: number,
  ) {}

  read(source: string, sources: Program[]): void {
    if (this.depth > DEEPEST_NESTING) this.script.understood = false;
    else this.#visit(parse(source), sources);
  }

  /** Returns the programs found under `node`. */
  #visit(node: SyntaxNode, sources: Program[]): Program[] {
    const { programs, writes } = this.script;
    const first = programs.length;
    if ('errors' in node && node.errors?.length) this.script.understood = false;
    if (!PLAIN_NODES.has(node.type)) this.script.maySetVariables = true;
    if (node.type === 'Redirect' && node.target && isWrite(node.operator, node.target))
      writes.push(valueOfWord(node.target));

    if (node.type === 'Pipeline') {
      node.commands.reduce((upstream: Program[], stage) => [...upstream, ...this.#visit(stage, upstream)], sources);
    } else {
      forEachChild(node, (child) => this.#visit(child, sources));
      if (node.type === 'Command') this.#addCommand(node, [...sources, ...programs.slice(first)]);
    }
    return programs.slice(first);
  }

  #addCommand(node: Command, sources: Program[]): void {
    const variables = node.prefix.flatMap((part) => (part.type === 'Assignment' ? [part.name] : []));
    const args = node.args.map((arg) => (arg.type === 'Word' ? valueOfWord(arg) : arg.text));
    const input = node.redirects.flatMap((redirect) => {
      if (redirect.type === 'HereDoc') return [redirect.body.text];
      return redirect.type === 'HereString' && redirect.target ? [valueOfWord(redirect.target)] : [];
    });
    this.#addProgram({ words: [node.name ? valueOfWord(node.name) : '', ...args], variables, sources }, input);
  }

  #addProgram(found: Omit<Program, 'name'>, input: string[]): void {
    const program = { ...found, name: posix.basename(found.words[0] ?? '') };
    this.script.programs.push(program);
    const nested = new Reader(this.script, this.depth + 1);
    for (const source of scriptsOf(program, input)) nested.read(source, program.sources);
    for (const words of wrappedBy(program)) this.#addProgram({ ...found, words, wrapper: program }, input);
  }
}

/** The text that a program runs as shell code. */
function scriptsOf({ name, words: [, ...args], sources }: Program, input: string[]): string[] {
  if (name === 'eval') return [args.join(' ')];
  if (name === 'trap') return args.slice(0, 1);
  if (!SHELLS.has(name)) return [];
  const flag = args.findIndex((arg) => /^-[a-z]*c[a-z]*$/.test(arg));
  const operands = args.slice(flag + 1).filter((arg) => !arg.startsWith('-'));
  if (flag !== -1) return operands.slice(0, 1);
  const echoes = sources.filter((source) => ['echo', 'printf'].includes(source.name));
  const printed = echoes.map(({ words }) => words.slice(1).filter((word) => !/^-[neE]+$/.test(word)));
  return [...input, ...printed.map((words) => words.join(' '))];
}

/** The words of each program that the given program runs, such as `rm x` for `sudo rm x`. */
function wrappedBy({ name, words }: Program): string[][] {
  if (name === 'find') return executedByFind(words);
  const valued = WRAPPERS.get(name)?.split(' ');
  if (!valued || (name === 'command' && /^-[vV]$/.test(words[1] ?? ''))) return [];
  let start = 1;
  while (/^(-|\w+=)/.test(words[start] ?? '')) start += valued.includes(words[start] ?? '') ? 2 : 1;
  const wrapped = words.slice(start + (HAS_OPERAND.has(name) ? 1 : 0));
  return wrapped.length > 0 ? [name === 'xargs' ? [...wrapped, UNKNOWN] : wrapped] : [];
}

function executedByFind(words: string[]): string[][] {
  const found = rootsOfFind(words).map((root) => `${root}/*`);
  return words.flatMap((word, index) => {
    if (!/^-(exec|ok)(dir)?$/.test(word)) return [];
    const rest = words.slice(index + 1);
    const end = rest.findIndex((arg) => arg === ';' || arg === '+');
    return [rest.slice(0, end === -1 ? undefined : end).flatMap((arg) => (arg === '{}' ? found : [arg]))];
  });
}

function isWrite(operator: string, target: Word): boolean {
  return operator.includes('>') && !(operator === '>&' && /^(\d+-?|-)$/.test(target.value));
}

export function valueOfWord({ text, value, parts }: Word): string {
  const spelled = parts ? parts.map((part, index) => valueOfPart(part, index === 0)).join('') : value;
  return text.startsWith('~') ? UNKNOWN + spelled.slice(1) : spelled;
}

function valueOfPart(part: WordPart, isFirst: boolean): string {
  if (part.type === 'DoubleQuoted') return part.parts.map((inner) => valueOfPart(inner, false)).join('');
  // A brace expansion such as `build/{a,b}` is kept as written, since every result of it is under `build`.
  if (part.type === 'BraceExpansion') return isFirst || /\.\.|[$`]/.test(part.text) ? UNKNOWN : part.text;
  return 'value' in part ? part.value : UNKNOWN;
}
