import * as z from 'zod';
import { contentSchema } from '../core/messages.ts';
import type { Api } from '../core/rpc.ts';

export const HOST_PROTOCOL_VERSION = 1;

const launch = {
  cwd: z.string(),
  env: z.record(z.string(), z.string()).optional(),
  timeoutSeconds: z.number().positive(),
};

const exitSchema = z.object({
  ending: z.enum(['exited', 'timeout', 'cancelled']),
  /** As a shell gives it: 128 plus the number of the signal, if one ended the process. */
  exitCode: z.number(),
  seconds: z.number(),
});
export type Exit = z.infer<typeof exitSchema>;

export const editSchema = z.discriminatedUnion('command', [
  z.object({ command: z.literal('view'), view_range: z.tuple([z.int(), z.int()]).optional() }),
  z.object({ command: z.literal('create'), file_text: z.string() }),
  z.object({ command: z.literal('str_replace'), old_str: z.string().min(1), new_str: z.string().default('') }),
  z.object({ command: z.literal('insert'), insert_line: z.int().nonnegative(), insert_text: z.string() }),
]);
export type Edit = z.infer<typeof editSchema>;

/** The calls that an agent's tools make. */
export const toolContract = {
  shell: {
    params: z.object({
      ...launch,
      command: z.string(),
      /** Longer output keeps its head and its tail, and goes whole into a file in `spillFolder`. */
      outputBytes: z.number(),
      spillFolder: z.string(),
      /** What the command leaves running lasts until this owner is released. With none, it ends with the command. */
      owner: z.string().optional(),
    }),
    result: exitSchema.extend({ output: z.string() }),
  },
  edit: {
    params: z.object({
      path: z.string(),
      edit: editSchema,
      /** The stamp of the file when the agent last saw it. A change is refused if the file has another by now. */
      stamp: z.string().optional(),
      /** A change is refused outside this folder, through symbolic links too. */
      writeRoot: z.string().optional(),
      outputBytes: z.number(),
    }),
    result: z.object({ content: contentSchema, stamp: z.string().optional() }),
  },
};

export const hostContract = {
  /** Must come first. Other calls may follow without waiting for its answer. Sent again, it is a ping. */
  hello: {
    params: z.object({
      version: z.number(),
      /** Marks every process that the host starts, so that myco can find them if the host dies. */
      tag: z.string().min(8).optional(),
    }),
    result: z.object({ version: z.number(), pid: z.number() }),
  },
  ...toolContract,
  /** Runs a program with no shell in between, so its arguments stay text. */
  exec: {
    params: z.object({ ...launch, argv: z.tuple([z.string()], z.string()), stdin: z.string().optional() }),
    result: exitSchema.extend({ stdout: z.string(), stderr: z.string() }),
  },
  /** Null if there is no such file. */
  readFile: { params: z.object({ path: z.string() }), result: z.string().nullable() },
  /** In milliseconds since the epoch. Null if there is no such file. */
  changedAt: { params: z.object({ path: z.string() }), result: z.number().nullable() },
  writeFile: {
    params: z.object({ path: z.string(), text: z.string(), append: z.boolean().optional() }),
    result: z.void(),
  },
  /** Copies each of `paths` from one folder to the same place in another. Gives those that were there to copy. */
  copy: {
    params: z.object({ from: z.string(), to: z.string(), paths: z.array(z.string()), followLinks: z.boolean() }),
    result: z.array(z.string()),
  },
  /** Whether any process is working in the folder. Only Linux can tell, and elsewhere it is false. */
  isInUse: { params: z.object({ folder: z.string() }), result: z.boolean() },
  remove: { params: z.object({ path: z.string() }), result: z.void() },
  /** A value that differs once any file under the folder has changed. */
  fingerprint: { params: z.object({ folder: z.string(), skip: z.array(z.string()) }), result: z.string() },
  release: { params: z.object({ owner: z.string() }), result: z.void() },
};

/** What a host tells myco without being asked. */
export const hostNoticeContract = {
  group: { params: z.object({ id: z.int().min(2), running: z.boolean() }), result: z.void() },
};

export type Host = Omit<Api<typeof hostContract>, 'hello'>;
export type ToolHost = Api<typeof toolContract>;
