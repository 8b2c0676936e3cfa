import type { FileDiff, ToolCall } from '../../src/internal.ts';
import { oneLine } from '../tui/text.ts';
import { readCall, type ReadCall } from './call-input.ts';
import { diffLines, diffSummary, proposedDiff } from './diff-lines.ts';
import { foldedAfter, type Layout } from './folding.ts';
import { markdownLines } from './markdown.ts';
import { NO_OUTPUT, outputLines, type CallResult } from './output-lines.ts';
import { truncate, wrapWithBullet, paint, revealControls } from './style.ts';

const FOLDED_COMMAND_LINES = 4;
const VERBS = { created: 'Write', changed: 'Edit', deleted: 'Delete' };
const EDIT_VERBS: Record<string, string | undefined> = { view: 'Read', create: 'Write', delete: 'Delete' };

/** Draws a tool call and its result. `diffs` are what the call changed, if that is on record. */
export function toolCallLines(call: ToolCall, result: CallResult & { diffs?: FileDiff[] }, layout: Layout): string[] {
  const parts = readCall(call);
  const { diffs = [], isError } = result;
  const [first] = parts;
  if (first && diffs.length > 0) {
    const files = diffs.flatMap((diff) => {
      const verb = (parts.length === 1 && EDIT_VERBS[first.input.command ?? '']) || VERBS[diff.change];
      const heading = headingLine(first, isError, layout)(verb, shortPath(diff.path), diffSummary(diff));
      return [heading, ...diffLines(diff, layout)];
    });
    // An edit that a hook objects to has still happened.
    return [...files, ...(isError ? outputLines(result, layout) : [])];
  }
  // A patch is drawn a file at a time, and its error once.
  return parts.flatMap((plain, index) => {
    const output = index === parts.length - 1 ? result.output : NO_OUTPUT;
    return plainCallLines(plain, call.arguments, { isError, output }, layout);
  });
}

function plainCallLines(call: ReadCall, written: string, result: CallResult, layout: Layout): string[] {
  const { input } = call;
  const { width } = layout;
  const heading = headingLine(call, result.isError, layout);
  const output = (): string[] => outputLines(result, layout);
  const errorOutput = result.isError ? output() : [];

  switch (call.name) {
    case 'bash': {
      const where = placeOf(call);
      const text = revealControls(input.command ?? '') + (where && paint('dim', `  ${where}`));
      const command = wrapWithBullet(`${bulletOf(result.isError)} ${paint('dim', '$')}`, text, width, '    ');
      return [...foldedAfter(FOLDED_COMMAND_LINES, command, layout), ...output()];
    }
    case 'str_replace_based_edit_tool': {
      const [verb, path] = [EDIT_VERBS[input.command ?? ''] ?? 'Edit', shortPath(input.path ?? '')];
      if (result.isError || input.command === 'view') return [heading(verb, path), ...errorOutput];
      const diff = proposedDiff(input);
      return [heading(verb, path, diffSummary(diff)), ...diffLines(diff, layout)];
    }
    case 'spawn':
      return [heading('Spawn', input.name, input.task), ...errorOutput];
    case 'send':
      return [heading('Send', input.to, input.message), ...errorOutput];
    case 'report':
      return [
        heading('Report', input.status),
        ...(result.isError ? errorOutput : markdownLines(input.summary ?? '', width)),
      ];
    default: {
      // Only a plain word reads as a verb. Any other name, such as an MCP tool's, is shown as it is.
      const name = oneLine(call.name).replace(/^[a-z](?=[a-z]*$)/, (first) => first.toUpperCase());
      return [heading(name, '', written.replace(/^\{(.*)\}$/s, '$1').replaceAll('"', '')), ...output()];
    }
  }
}

function headingLine(call: ReadCall, isError: boolean, { width }: Layout) {
  return (verb: string, object = '', note = ''): string => {
    const details = paint('dim', oneLine(`${note} ${placeOf(call)}`));
    return truncate(`${bulletOf(isError)} ${paint('bold', verb)} ${oneLine(object)} ${details}`, width);
  };
}

function bulletOf(isError: boolean): string {
  return paint(isError ? 'red' : 'green', '●');
}

function placeOf({ input: { host, shell } }: ReadCall): string {
  return oneLine([host && `on ${host}`, shell && `in ${shell}`].filter(Boolean).join(' '));
}

function shortPath(path: string): string {
  return path.replace(`${process.cwd()}/`, '');
}
