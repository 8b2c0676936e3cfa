/* Finds a patch that a model has sent through `bash`, as if `apply_patch` were a program. */
import { posix } from 'node:path';
import { parse, type Command, type SyntaxNode } from 'unbash';
import { toolFailure } from '../../core/errors.ts';
import { plainPath } from '../../core/written-path.ts';
import { readScript, UNKNOWN, valueOfWord } from '../shell/syntax.ts';

const PROGRAM = /^apply[_-]?patch$/;
const PATCH_HEADER = /\*{3} ?(?:Add|Update|Delete) File:|\*{3} ?Begin Patch/i;

export interface ShellPatch {
  patch: string;
  /** Where the command's `cd` leads, if it has one. */
  workdir?: string;
}

/** The patch, if applying one is all that the command does. Throws if it does that among other things. */
export function patchInCommand(line: string): ShellPatch | undefined {
  if (!PATCH_HEADER.test(line) || !readScript(line).programs.some(({ words: [name = ''] }) => PROGRAM.test(name)))
    return undefined;
  const found = patchInScript(line);
  if (found) return found;
  throw toolFailure(
    'Nothing was run. apply_patch is not a program: send it as the only command, with the patch as a here-document, ' +
      'and put the other commands in a call after it.',
  );
}

function patchInScript(source: string): ShellPatch | undefined {
  const steps = stepsOf(parse(source));
  const last = steps.pop();
  const found = last && patchInStep(last);
  const folders = steps.map(folderOfCd);
  if (!found || folders.includes(undefined)) return undefined;
  const moves = [...folders, found.workdir].filter((folder) => folder !== undefined);
  const workdir = moves.reduce((from, to) => (/^[/~]/.test(to) ? to : posix.join(from, to)), '.');
  return { patch: found.patch, workdir: workdir === '.' ? undefined : workdir };
}

/** The commands that run one after another, through `&&`, `;` and braces. */
function stepsOf(node: SyntaxNode): SyntaxNode[] {
  if (node.type === 'Script' || node.type === 'CompoundList') return node.commands.flatMap(stepsOf);
  if (node.type === 'Statement') return stepsOf(node.command);
  if (node.type === 'BraceGroup' || node.type === 'Subshell') return stepsOf(node.body);
  const isChain = node.type === 'AndOr' && node.operators.every((operator) => operator === '&&');
  return isChain ? node.commands.flatMap(stepsOf) : [node];
}

function patchInStep(step: SyntaxNode): ShellPatch | undefined {
  const [first, second, ...more] = step.type === 'Pipeline' ? step.commands : [step];
  if (first?.type !== 'Command' || more.length > 0) return undefined;
  const [name = '', ...args] = wordsOf(first);
  if (second) {
    const isPipedIn = second.type === 'Command' && PROGRAM.test(wordsOf(second).join(' '));
    return isPipedIn && name === 'cat' && args.length === 0 ? inputOf(first) : undefined;
  }
  if (name === 'bash' && /^-l?c$/.test(args[0] ?? '') && args.length === 2) return patchInScript(args[1] ?? '');
  if (!PROGRAM.test(name) || args.length > 1) return undefined;
  const [argument = '-'] = args;
  if (argument === '-') return inputOf(first);
  return argument.includes(UNKNOWN) ? undefined : { patch: argument };
}

/** A here-document is taken as written, even with no quotes on its delimiter: a `$` in a patch is meant as itself. */
function inputOf({ redirects }: Command): ShellPatch | undefined {
  const input = redirects.find(({ type }) => type === 'HereDoc' || type === 'HereString');
  if (input?.type === 'HereDoc')
    return { patch: input.operator === '<<-' ? input.body.text.replace(/^\t+/gm, '') : input.body.text };
  const patch = input?.type === 'HereString' && input.target ? valueOfWord(input.target) : UNKNOWN;
  return patch.includes(UNKNOWN) ? undefined : { patch };
}

function folderOfCd(step: SyntaxNode): string | undefined {
  const [operand, ...more] = step.type === 'Command' && step.name?.value === 'cd' ? step.args : [];
  if (operand?.type !== 'Word' || more.length > 0) return undefined;
  const folder = plainPath(operand.value);
  return /[$`*]|^-/.test(folder) ? undefined : folder;
}

function wordsOf({ name, args }: Command): string[] {
  return [name, ...args].map((word) => (word?.type === 'Word' ? valueOfWord(word) : UNKNOWN));
}
