import { posix } from 'node:path';
import { forEachChild, parse, type Command, type SyntaxNode, type Word as SyntaxWord } from 'unbash';

/** Undefined where the shell will only know it when it runs. */
export type Word = string | undefined;

/** One program that a script may run. */
export interface Program {
  /** Without its folder. */
  name: Word;
  /** As written, from the name on. */
  words: Word[];
  /** Whether variables are set in front of it. */
  hasEnvironment: boolean;
  /** The programs whose output it gets, through a pipe or a substitution. */
  sources: Program[];
  /** The program that it is an argument of, as `rm` is of `sudo`. */
  wrapper?: Program;
}

/** All that a script may do, at any depth: in chains, substitutions, wrappers and `bash -c`. */
export interface Script {
  programs: Program[];
  /** The targets of its output redirections. */
  writes: Word[];
  /** False if some of it could not be parsed. */
  understood: boolean;
}

export const SHELLS = new Set(['sh', 'bash', 'zsh', 'dash', 'ksh', 'fish']);

/** Programs that run another, with those of their options that take a value. */
const WRAPPERS = new Map(
  Object.entries({
    sudo: '-u -g -p -C -D',
    doas: '-u',
    env: '-u -C',
    nice: '-n',
    ionice: '-c -n',
    timeout: '-s -k',
    watch: '-n',
    xargs: '-I -n -P -L -d -a -E -s',
    stdbuf: '-i -o -e',
    time: '-f -o',
    exec: '-a',
    nohup: '',
    setsid: '',
    command: '',
    builtin: '',
    busybox: '',
  }),
);

const KNOWN_PARTS = new Set(['Literal', 'SingleQuoted', 'AnsiCQuoted', 'Glob']);
const DEEPEST_NESTING = 8;

export function readScript(source: string): Script {
  const script: Script = { programs: [], writes: [], understood: true };
  new Reader(script, 0).read(source, []);
  return script;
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

  /** Returns the programs that it found. */
  #visit(node: SyntaxNode, sources: Program[]): Program[] {
    const { programs, writes } = this.script;
    const first = programs.length;
    if ('errors' in node && node.errors?.length) this.script.understood = false;
    if (node.type === 'Redirect' && node.target && isWrite(node.operator, node.target))
      writes.push(valueOf(node.target));

    if (node.type === 'Pipeline') {
      node.commands.reduce((upstream: Program[], stage) => [...upstream, ...this.#visit(stage, upstream)], sources);
    } else {
      forEachChild(node, (child) => this.#visit(child, sources));
      if (node.type === 'Command') this.#command(node, [...sources, ...programs.slice(first)]);
    }
    return programs.slice(first);
  }

  #command(node: Command, sources: Program[]): void {
    const hasEnvironment = node.prefix.some((part) => part.type === 'Assignment');
    const args = node.args.map((arg) => (arg.type === 'Word' ? valueOf(arg) : arg.text));
    const words = node.name ? [valueOf(node.name), ...args] : [''];
    // A script that is handed to a shell is worth reading even where parts of it are not known yet.
    const spelled = [node.name, ...node.args].map((word) => (word?.type === 'Word' ? word.value : (word?.text ?? '')));
    const input = node.redirects.flatMap((redirect) =>
      redirect.type === 'HereDoc'
        ? [redirect.body.text]
        : redirect.type === 'HereString'
          ? [redirect.target?.value ?? '']
          : [],
    );
    this.#program({ name: nameOf(words[0]), words, hasEnvironment, sources }, spelled, input);
  }

  #program(program: Program, spelled: string[], input: string[]): void {
    this.script.programs.push(program);
    const nested = new Reader(this.script, this.depth + 1);
    for (const source of scriptsOf(program.name, spelled.slice(1), input)) nested.read(source, program.sources);
    for (const { start, words } of wrappedBy(program)) {
      this.#program({ ...program, name: nameOf(words[0]), words, wrapper: program }, spelled.slice(start), input);
    }
  }
}

function scriptsOf(name: Word, args: string[], input: string[]): string[] {
  if (name === 'eval') return [args.join(' ')];
  if (name === 'trap') return args.slice(0, 1);
  if (!SHELLS.has(name ?? '')) return [];
  const flag = args.findIndex((arg) => /^-[a-z]*c[a-z]*$/.test(arg));
  return flag === -1
    ? input
    : args
        .slice(flag + 1)
        .filter((arg) => !arg.startsWith('-'))
        .slice(0, 1);
}

function wrappedBy({ name = '', words }: Program): { start: number; words: Word[] }[] {
  if (name === 'find') return executedByFind(words);
  const valued = WRAPPERS.get(name)?.split(' ');
  if (!valued || (name === 'command' && /^-[vV]$/.test(words[1] ?? ''))) return [];
  let start = 1;
  while (/^(-|\w+=|\d)/.test(words[start] ?? '')) start += valued.includes(words[start] ?? '') ? 2 : 1;
  return start < words.length
    ? [{ start, words: [...words.slice(start), ...(name === 'xargs' ? [undefined] : [])] }]
    : [];
}

function executedByFind(words: Word[]): { start: number; words: Word[] }[] {
  const roots = words.slice(
    1,
    words.findIndex((word) => /^[-(!]/.test(word ?? '')),
  );
  const found = (roots.length > 0 ? roots : ['.']).map((root) => root && `${root}/*`);
  return words.flatMap((word, index) => {
    if (!/^-(exec|ok)(dir)?$/.test(word ?? '')) return [];
    const rest = words.slice(index + 1);
    const end = rest.findIndex((arg) => arg === ';' || arg === '+');
    const command = rest.slice(0, end === -1 ? undefined : end).flatMap((arg) => (arg === '{}' ? found : [arg]));
    return [{ start: index + 1, words: command }];
  });
}

function isWrite(operator: string, target: SyntaxWord): boolean {
  return operator.includes('>') && !(operator === '>&' && /^(\d+-?|-)$/.test(target.value));
}

function nameOf(word: Word): Word {
  return word && posix.basename(word);
}

function valueOf({ text, value, parts = [] }: SyntaxWord): Word {
  const isKnown = (part: (typeof parts)[number]): boolean => {
    if (part.type === 'DoubleQuoted') return part.parts.every(isKnown);
    // `build/{a,b}` stays under `build` whichever way it goes.
    if (part.type === 'BraceExpansion') return part !== parts[0] && !/\.\.|[$`]/.test(part.text);
    return KNOWN_PARTS.has(part.type);
  };
  return !text.startsWith('~') && parts.every(isKnown) ? value : undefined;
}
