import * as z from 'zod';
import { EDIT } from '../context/roles.ts';
import { editSchema } from '../hosts/protocol.ts';
import { hostInput } from './host-tool-contract.ts';
import { locatorFor } from './locate-files.ts';
import { checkArguments, defineTool, onHost } from './tool.ts';

/** The arguments that only one command reads. */
const ARGUMENTS_OF_COMMAND = {
  view: ['view_range'],
  create: ['file_text'],
  str_replace: ['old_str', 'new_str', 'replace_all'],
  insert: ['insert_line', 'insert_text'],
} as const;
const TEXTS = ['file_text', 'old_str', 'new_str', 'insert_text'] as const;

export const editTool = defineTool({
  name: EDIT,
  description: 'Views a file, image or folder, or writes a file.',
  // One flat object, because providers refuse a schema whose root is a union.
  input: z
    .object({
      command: z.enum(['view', 'create', 'str_replace', 'insert']),
      path: z.string().min(1).describe('Absolute, or from your folder.'),
      file_text: z.string().optional(),
      old_str: z.string().optional().describe('Unique, without line numbers.'),
      new_str: z.string().optional(),
      replace_all: z.boolean().optional(),
      insert_line: z.int().optional().describe('Insert after it; 0 is the top.'),
      insert_text: z.string().optional(),
      view_range: z.array(z.int()).optional().describe('[first, last] from 1; -1 is the end.'),
      host: hostInput,
    })
    .superRefine((input, context) => {
      // Refuse a text argument that this command does not read: ignoring it would write something other than what was meant.
      const own: readonly string[] = ARGUMENTS_OF_COMMAND[input.command];
      const used = TEXTS.filter((name) => own.includes(name)).map((name) => input[name]);
      const stray = TEXTS.filter((name) => input.command !== 'view' && input[name] && !used.includes(input[name]));
      if (stray.length > 0) context.addIssue(`${input.command} takes ${own.join(', ')}, and not ${stray.join(', ')}`);
    }),
  scheduling: 'ordered',
  writes: ({ command }) => (command === 'view' ? undefined : command),
  isHarmless: ({ command }) => command === 'view',
  action: ({ command, path, host }) => onHost(host, `${command} ${path}`),
  paths: ({ path }) => [path],
  unused: (input) =>
    Object.entries(ARGUMENTS_OF_COMMAND)
      .flatMap(([command, names]) => (command === input.command ? [] : [...names]))
      .filter((name) => [input[name]].flat().some(Boolean)),
  async run({ host, ...input }, context) {
    const { limits, port, stamps, signal } = context;
    const edit = checkArguments(editSchema, input);
    const { folder, resolve, keyOf } = await locatorFor([input.path], host, context);
    const path = resolve(input.path);
    const { outputBytes, viewBytes } = limits;
    const request = { host, path, folder, edit, stamp: stamps.get(keyOf(path)), outputBytes, viewBytes };
    const { content, stamp, diffs } = await port.edit(request, signal);
    return { content, diffs, seen: stamp === undefined ? undefined : { path: keyOf(path), stamp } };
  },
});
