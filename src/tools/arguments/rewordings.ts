/* Converts arguments that other harnesses shape differently, such as `workdir` or a list of edits, into those of myco's tools. */
import { shellWord } from '../../core/shell-word.ts';
import { pathAndLines } from '../../core/written-path.ts';
import { patchInFolder } from '../patch/parse.ts';
import type { Arguments } from './understand.ts';
import { simplified } from './values.ts';

/** A bare `timeout` is seconds in some harnesses and milliseconds in others. Above this, whole thousands are milliseconds. */
const MOST_CERTAIN_SECONDS = 999;
const BASH_PROGRAM = /^(\/usr)?(\/bin\/)?(ba)?sh$/;

/** The argument that holds the new text, for each command of the editor that writes. */
const TEXT_OF_COMMAND = new Map([
  ['create', 'file_text'],
  ['str_replace', 'new_str'],
  ['insert', 'insert_text'],
]);

export function withTimeout(input: Arguments): Arguments {
  const { timeout, timeout_ms: ms, ...rest } = input;
  if ('timeout_seconds' in input) return input;
  if (typeof ms === 'number') return { ...rest, timeout, timeout_seconds: ms / 1000 };
  if (typeof timeout !== 'number') return input;
  if (timeout <= MOST_CERTAIN_SECONDS) return { ...rest, timeout_seconds: timeout };
  return timeout % 1000 === 0 ? { ...rest, timeout_seconds: timeout / 1000 } : input;
}

/** No id has a comma or a space, so a string with those is a list. */
export function withIdLists(input: Arguments): Arguments {
  const split = (ids: unknown): unknown =>
    Array.isArray(ids)
      ? ids.flatMap((id: unknown) => (typeof id === 'string' ? (id.match(/[^\s,]+/g) ?? []) : id))
      : ids;
  return { ...input, agents: split(input.agents), needs: split(input.needs) };
}

export function rewordBash(written: Arguments): Arguments {
  const { workdir, ...input } = withTimeout(withoutShellProgram(written));
  const command = isWords(input.command) ? commandLineOf(input.command) : input.command;
  const own = { ...input, command, timeout_seconds: input.timeout_seconds === 0 ? undefined : input.timeout_seconds };
  if (workdir === '.') return own;
  // `workdir` becomes a `cd`, except in a named shell, which would stay in that folder afterwards.
  if (typeof workdir !== 'string' || typeof command !== 'string' || 'shell' in input) return { ...own, workdir };
  const [, home = '', folder = ''] = /^(~(?:\/|$))?(.*)$/s.exec(workdir) ?? [];
  const cd = `cd ${folder.startsWith('-') && !home ? './' : home}${folder && shellWord(folder)}`;
  return { ...own, command: /[\n;&|#]/.test(command) ? `${cd} && {\n${command}\n}` : `${cd} && ${command}` };
}

export function rewordPatch({ workdir, ...input }: Arguments): Arguments {
  const { patch } = input;
  if (typeof patch !== 'string' || typeof workdir !== 'string') return { ...input, workdir };
  return { ...input, patch: patchInFolder(patch, workdir) };
}

export function rewordEdit(written: Arguments): Arguments {
  const input = withOnlyEdit(written);
  const command = input.command ?? impliedCommand(input);
  if (command === 'view') return withViewRange({ ...input, command });
  const wanted = typeof command === 'string' ? TEXT_OF_COMMAND.get(command) : undefined;
  const given = [...TEXT_OF_COMMAND.values()].filter((name) => input[name] !== undefined);
  const [only] = given;
  // The model used another command's argument for the text, such as `new_str` with `create`, so the argument is renamed.
  if (wanted && only && given.length === 1 && only !== wanted)
    return { ...input, command, [only]: undefined, [wanted]: input[only] };
  return { ...input, command };
}

export function rewordSearch(written: Arguments): Arguments {
  const { case_sensitive: isSensitive, before, after, line_numbers: _always, output_mode: shown, ...input } = written;
  const around = [input.context, before, after].filter((lines) => typeof lines === 'number');
  return {
    ...input,
    glob: isWords(input.glob) ? input.glob.join(',') || undefined : input.glob,
    ignore_case: input.ignore_case ?? (typeof isSensitive === 'boolean' ? !isSensitive : isSensitive),
    context: before === undefined && after === undefined ? input.context : Math.max(0, ...around),
    output_mode: shown === 'content' ? undefined : shown,
  };
}

/** In the harness that has `workdir`, `shell` is the program that runs the command, and not the name of a lasting shell. */
function withoutShellProgram(input: Arguments): Arguments {
  const { shell, ...rest } = input;
  return 'workdir' in input && typeof shell === 'string' && BASH_PROGRAM.test(shell) ? rest : input;
}

/** The command line for a program and its arguments. A shell that only wraps a script is left out. */
function commandLineOf(words: string[]): string | undefined {
  const [program = '', flags = '', script] = words;
  if (words.length === 1) return program;
  return BASH_PROGRAM.test(program) && /^-l?c$/.test(flags) && words.length === 3
    ? script
    : words.map(shellWord).join(' ');
}

function impliedCommand(input: Arguments): string | undefined {
  if ('old_str' in input) return 'str_replace';
  if ('insert_line' in input) return 'insert';
  if ('file_text' in input) return 'create';
  return 'new_str' in input || 'insert_text' in input || 'edits' in input ? undefined : 'view';
}

/** Some harnesses take a list of replacements. A list of one is that replacement. */
function withOnlyEdit(input: Arguments): Arguments {
  const { edits, ...rest } = input;
  if (!Array.isArray(edits) || edits.length !== 1 || 'old_str' in input) return input;
  const fields = Object.entries((edits[0] ?? {}) as object);
  const valueOf = (pattern: RegExp): unknown => fields.find(([name]) => pattern.test(simplified(name)))?.[1];
  const [before, after] = [valueOf(/^old(str|string|text)$/), valueOf(/^new(str|string|text)$/)];
  const isPlain = fields.length === 2 && before !== undefined && after !== undefined;
  return isPlain ? { ...rest, old_str: before, new_str: after } : input;
}

function withViewRange(input: Arguments): Arguments {
  const { start_line: start, end_line: end, limit, view_range: range, ...rest } = input;
  if (Array.isArray(range) && range.length > 0) return { ...input, view_range: wholeRange(range) };
  if ((start ?? end ?? limit) !== undefined) {
    const first = start ?? 1;
    const counted = typeof first === 'number' && typeof limit === 'number' ? Math.max(first, 1) + limit - 1 : limit;
    return { ...rest, view_range: wholeRange([first, end ?? counted]) };
  }
  if (typeof rest.path !== 'string') return rest;
  const { path, lines } = pathAndLines(rest.path);
  return { ...rest, path, view_range: lines };
}

/** Line 0 is the first line, and a range with no end goes to the last. */
function wholeRange([first, last, ...more]: unknown[]): unknown[] {
  return [first === 0 ? 1 : first, last === '' ? -1 : (last ?? -1), ...more];
}

function isWords(value: unknown): value is string[] {
  return Array.isArray(value) && value.every((word) => typeof word === 'string');
}
