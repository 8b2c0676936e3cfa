import * as z from 'zod';
import { PATCH } from '../../context/roles.ts';
import { pathsOfPatch, type FilePatch, type Hunk } from '../../hosts/protocol.ts';
import { hostInput } from '../host-tool-contract.ts';
import { locatorFor } from '../locate-files.ts';
import { defineTool, onHost } from '../tool.ts';
import { parsePatch } from './parse.ts';

/** OpenAI's models from GPT-4.1 on, by their ids with or without a gateway's prefix. */
const TRAINED_MODELS = /(?:^|[/.])(?:gpt-(?:4\.1|[5-9]|[1-9]\d(?!-turbo)|oss)|codex|o[34]\b)/i;

export function knowsPatches(modelId: string): boolean {
  return TRAINED_MODELS.test(modelId);
}

export const patchTool = defineTool({
  name: PATCH,
  description: 'Edits files with a `*** Begin Patch` patch: all, or none.',
  input: z.object({ patch: z.string(), host: hostInput }),
  scheduling: 'ordered',
  writes: () => 'a patch',
  action: ({ patch, host }) => onHost(host, parsePatch(patch).map(describe).join('; ')),
  paths: ({ patch }) => parsePatch(patch).flatMap(pathsOfPatch),
  hookInputs: (input) =>
    parsePatch(input.patch).flatMap((file) => editsIn(file).map((edit) => ({ ...input, ...edit }))),
  async run({ patch, host }, context) {
    const { port, stamps, limits, signal } = context;
    const written = parsePatch(patch);
    const { folder, resolve, keyOf } = await locatorFor(written.flatMap(pathsOfPatch), host, context);
    const files = written.map((file) => ({
      ...file,
      path: resolve(file.path),
      ...(file.action === 'update' && file.moveTo !== undefined && { moveTo: resolve(file.moveTo) }),
    }));
    const known = Object.fromEntries(files.flatMap(pathsOfPatch).map((path) => [path, stamps.get(keyOf(path)) ?? '']));
    const edit = { command: 'patch', files, stamps: known } as const;
    const answer = await port.edit({ host, path: folder, edit, outputBytes: limits.outputBytes }, signal);
    const seenFiles = Object.entries(answer.stamps ?? {}).map(([path, stamp]) => ({ path: keyOf(path), stamp }));
    return { content: answer.content, diffs: answer.diffs, seenFiles };
  },
});

/** A patch's change to one file, written as arguments of the edit tool, since hooks, the chat and `myco why` understand those. */
interface EditOfFile {
  command: 'create' | 'str_replace' | 'delete';
  path: string;
  file_text?: string;
  old_str?: string;
  new_str?: string;
}

function editsIn(file: FilePatch): EditOfFile[] {
  const { path } = file;
  if (file.action === 'add') return [{ command: 'create', path, file_text: file.text }];
  if (file.action === 'delete') return [{ command: 'delete', path }];
  const without = (left: Hunk['lines'][number]['sign']): string =>
    file.hunks.flatMap(({ lines }) => lines.flatMap(({ sign, text }) => (sign === left ? [] : `${text}\n`))).join('');
  const change = {
    command: 'str_replace',
    path: file.moveTo ?? path,
    old_str: without('+'),
    new_str: without('-'),
  } as const;
  return change.path === path ? [change] : [{ command: 'delete', path }, change];
}

function describe(file: FilePatch): string {
  return file.action === 'update' && file.moveTo
    ? `move ${file.path} to ${file.moveTo}`
    : `${file.action} ${file.path}`;
}
