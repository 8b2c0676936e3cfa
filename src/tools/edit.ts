import { posix } from 'node:path';
import * as z from 'zod';
import { pathOn } from '../hosts/host.ts';
import { editSchema } from '../hosts/protocol.ts';
import { hostInput } from './host-tool-contract.ts';
import { checkArguments, defineTool, onHost } from './tool.ts';

export const editTool = defineTool({
  name: 'str_replace_based_edit_tool',
  description:
    'Views a file, an image or a folder; creates or overwrites a file; replaces text that occurs exactly once; or ' +
    'inserts lines. A change is refused if the file has changed since you last viewed or edited it.',
  // One flat object, because providers refuse a schema whose root is a union.
  input: z.object({
    command: z.enum(['view', 'create', 'str_replace', 'insert']),
    path: z.string().min(1).describe('Absolute, or relative to your folder.'),
    file_text: z.string().optional().describe('For create.'),
    old_str: z.string().optional().describe('For str_replace: the exact text, without line numbers.'),
    new_str: z.string().optional().describe('For str_replace.'),
    insert_line: z.int().optional().describe('For insert: the line to insert after, or 0 for the top.'),
    insert_text: z.string().optional().describe('For insert.'),
    view_range: z.array(z.int()).optional().describe('For view: [first, last] from 1; -1 is the end.'),
    host: hostInput,
  }),
  scheduling: 'ordered',
  writes: ({ command }) => (command === 'view' ? undefined : command),
  action: ({ command, path, host }) => onHost(host, `${command} ${path}`),
  async run({ host, ...input }, { workFolder, limits: { outputBytes }, port, stamps, signal }) {
    const folder = host === undefined ? workFolder.folder : await port.folderOn({ host }, signal);
    const path = posix.resolve(folder, input.path);
    const file = pathOn(host ?? workFolder.host, path);
    // Models that learnt an older form of this tool put the text to insert in new_str.
    const edit = checkArguments(editSchema, { insert_text: input.new_str, ...input });
    const { content, stamp } = await port.edit({ host, path, edit, stamp: stamps.get(file), outputBytes }, signal);
    return { content, seen: stamp === undefined ? undefined : { path: file, stamp } };
  },
});
