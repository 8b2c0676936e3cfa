import * as z from 'zod';
import { fileDiffSchema } from '../core/file-diff.ts';
import { contentSchema } from '../core/messages.ts';
import type { Api } from '../core/rpc.ts';

export const HOST_PROTOCOL_VERSION = 1;

/** Variables that give the host a command's worktree and the user's checkout. The host removes both before it runs the command. */
export const WORKTREE_VARIABLE = 'MYCO_WORKTREE';
export const CHECKOUT_VARIABLE = 'MYCO_CHECKOUT';
/** In a worktree: a link to the virtual environment that `setup` has made in a subfolder. */
export const VENV_LINK = '.git/myco-venv';

/**
 * What may be done at and under a path. Where it is `replaced`, bubblewrap mounts `substitute` in its place. A rule that
 * `isPrefix` is for every path that starts so, which only Seatbelt can express.
 */
const ruleSchema = z.union([
  z.object({
    path: z.string(),
    access: z.enum(['read', 'write', 'none']),
    isPrefix: z.boolean().optional(),
    /** Keeps the folder from being renamed or removed. */
    isPinned: z.boolean().optional(),
  }),
  z.object({
    path: z.string(),
    access: z.literal('replaced'),
    substitute: z.string(),
    isReadOnly: z.boolean().optional(),
  }),
]);

/** What a sandboxed command may do, beyond reading the rest of the host. If two paths apply, the rule of the longer one wins. */
const confinementSchema = z.object({
  /** Writable folders, which are created if missing. */
  writable: z.array(z.string()),
  /** myco's folder for tool caches. If set, tools such as npm are pointed at it in place of the user's caches. */
  caches: z.string().optional(),
  /** Read-only, even inside what is writable. */
  guarded: z.array(z.string()),
  /** Read-only where it would be writable. Unlike `guarded`, this never shows what is hidden. */
  unwritable: z.array(z.string()).optional(),
  hidden: z.array(z.string()),
  /** Config files whose credentials the command must not read. */
  masked: z.array(z.string()).optional(),
  /** Readable, even inside what is hidden. */
  visible: z.array(z.string()),
  /** Readable, even if `hidden` names the same path. */
  readable: z.array(z.string()).optional(),
  /** Keeps from the command every variable that looks like a secret. */
  isForModel: z.boolean().optional(),
  /** The folder that replaces the temporary folders. */
  temp: z.string(),
  network: z.boolean(),
  /** With no `network`, the hosts that the command can still reach, through a proxy. */
  allowedHosts: z.array(z.string()).optional(),
  /** The port of that proxy, which the host itself sets. */
  proxyPort: z.int().optional(),
  /** Variables that the command gets although they look like credentials. */
  passEnv: z.array(z.string()),
  /** Set for whatever writes in the user's checkout during a chat. Only the root may commit there. */
  checkout: z.object({ project: z.string(), cwd: z.string(), isRoot: z.boolean() }).optional(),
  /** Rules that the host itself has worked out, with links resolved. */
  rules: z.array(ruleSchema).optional(),
});
export type Confinement = z.infer<typeof confinementSchema>;

const sandboxStateSchema = z.union([
  z.object({
    kind: z.enum(['bubblewrap', 'Seatbelt']),
    /** The host's variables that look like secrets. */
    secretNames: z.array(z.string()).optional(),
  }),
  z.object({ problem: z.string(), fix: z.string() }),
]);
export type SandboxState = z.infer<typeof sandboxStateSchema>;

/** A made-up task that tests the sandbox. The host creates the folders, and removes `session` and `work` afterwards. */
const probeTaskSchema = z.object({
  session: z.string(),
  work: z.string(),
  worktree: z.string(),
  confinement: confinementSchema,
});
export type ProbeTask = z.infer<typeof probeTaskSchema>;

const launch = {
  cwd: z.string(),
  env: z.record(z.string(), z.string()).optional(),
  timeoutSeconds: z.number().positive(),
  confinement: confinementSchema.optional(),
};

/** Longer output keeps its head and its tail, and goes whole into a file in `spillFolder`. */
const output = { outputBytes: z.number(), spillFolder: z.string() };

/** Names a command for `peekOutput`. */
const watchId = z.string().optional();

const path = z.string();
/** If set, a path that leads outside this folder is refused, after following symbolic links. */
const within = z.string().optional();

const exitSchema = z.object({
  ending: z.enum(['exited', 'timeout', 'cancelled']),
  /** As a shell gives it: 128 plus the number of the signal, if one ended the process. */
  exitCode: z.number(),
  seconds: z.number(),
});
export type Exit = z.infer<typeof exitSchema>;

/** One run of a patch's lines, which is found in the file by its context. */
const hunkSchema = z.object({
  /** Lines that come before the hunk, such as the heads of its class and its method. */
  anchors: z.array(z.string()),
  /** The line number that a header in the style of a unified diff gave. It only chooses among equal matches. */
  nearLine: z.int().optional(),
  lines: z.array(z.object({ sign: z.enum([' ', '-', '+']), text: z.string() })),
  isAtEnd: z.boolean(),
  /** Set if the hunk says whether the file is to end with a newline. */
  endsWithNewline: z.boolean().optional(),
});
export type Hunk = z.infer<typeof hunkSchema>;

const filePatchSchema = z.discriminatedUnion('action', [
  z.object({ action: z.literal('add'), path, text: z.string() }),
  z.object({ action: z.literal('delete'), path }),
  z.object({ action: z.literal('update'), path, moveTo: path.optional(), hunks: z.array(hunkSchema) }),
]);
export type FilePatch = z.infer<typeof filePatchSchema>;

export function pathsOfPatch(patch: FilePatch): string[] {
  return patch.action === 'update' && patch.moveTo !== undefined ? [patch.path, patch.moveTo] : [patch.path];
}

/** The hash of each file, by its path. A file that has been deleted has "". */
const stampsSchema = z.record(z.string(), z.string());

export const editSchema = z.discriminatedUnion('command', [
  z.object({ command: z.literal('view'), view_range: z.tuple([z.int(), z.int()]).optional() }),
  z.object({ command: z.literal('create'), file_text: z.string() }),
  z.object({
    command: z.literal('str_replace'),
    old_str: z.string().min(1),
    new_str: z.string().default(''),
    replace_all: z.boolean().optional(),
  }),
  z.object({ command: z.literal('insert'), insert_line: z.int().nonnegative(), insert_text: z.string() }),
  z.object({ command: z.literal('patch'), files: z.array(filePatchSchema), stamps: stampsSchema }),
]);
export type Edit = z.infer<typeof editSchema>;

export const editAnswerSchema = z.object({
  content: contentSchema,
  stamp: z.string().optional(),
  stamps: stampsSchema.optional(),
  diffs: z.array(fileDiffSchema).optional(),
});

export const editRequestSchema = z.object({
  /** For a patch, which names its own files: the agent's folder. */
  path,
  /** The agent's folder, in which a file that is missing is looked for. */
  folder: z.string().optional(),
  edit: editSchema,
  /** The hash of the file when the agent last saw it. A change is refused if the hash differs by now. */
  stamp: z.string().optional(),
  /** Restricts changes only: a view may read any path. */
  within,
  outputBytes: z.number(),
  /** Replaces `outputBytes` for the view of a file. */
  viewBytes: z.number().optional(),
  confinement: confinementSchema.optional(),
});

export const pageRequestSchema = z.object({
  url: z.string(),
  backend: z.enum(['lynx', 'chromium']),
  screenshot: z.boolean(),
  /** Which part of the page to return, from 1. Each part fits in `outputBytes`. */
  part: z.int().positive(),
  outputBytes: z.number(),
  timeoutSeconds: launch.timeoutSeconds,
  confinement: launch.confinement,
});
export type PageRequest = z.infer<typeof pageRequestSchema>;

const instructionQuerySchema = z.object({
  folder: z.string(),
  paths: z.array(z.string()),
  known: z.array(z.string()),
  /** The user's rules that keep a path from being read, and so from being imported. */
  denied: z.array(z.object({ path: z.string(), origin: z.string() })).optional(),
});
export type InstructionQuery = z.infer<typeof instructionQuerySchema>;

/** `file` is relative to the repository's root, so all worktrees agree. */
const instructionSchema = z.object({ file: z.string(), text: z.string(), stamp: z.string() });
export type InstructionFile = z.infer<typeof instructionSchema>;

const foundInstructionsSchema = z.object({
  instructions: z.array(instructionSchema),
  warnings: z.array(z.string()),
  /** The query's `paths`, from the repository's root. */
  touched: z.array(z.string()),
});
export type FoundInstructions = z.infer<typeof foundInstructionsSchema>;

const job = { owner: z.string(), id: z.string() };

const jobUpdateSchema = z.object({
  /** What the job has printed since the last update. */
  output: z.string(),
  /** A shell is `idle` between commands. */
  state: z.enum(['running', 'idle', 'ended']),
  /** How the job, or a shell's last command, ended. Unset while it runs. */
  exit: exitSchema.optional(),
});
export type JobUpdate = z.infer<typeof jobUpdateSchema>;

/** Background jobs and named shells, which last until they are stopped or their owner is released. */
const jobContract = {
  startJob: {
    params: z.object({
      ...job,
      ...launch,
      ...output,
      timeoutSeconds: launch.timeoutSeconds.optional(),
      /** Without a command, the job is a named shell. */
      command: z.string().optional(),
    }),
    result: z.void(),
  },
  /** Answers when the job has ended, with the tail of its output. */
  awaitJob: { params: z.object(job), result: exitSchema.extend({ tail: z.string() }) },
  /** Runs a command in a named shell. If it outlasts the wait, it is interrupted: at once if `background`, else by the next command. */
  enter: {
    params: z.object({
      ...job,
      command: z.string(),
      waitSeconds: z.number().positive().optional(),
      background: z.boolean().optional(),
      watchId,
    }),
    result: jobUpdateSchema,
  },
  readJob: { params: z.object(job), result: jobUpdateSchema },
  writeJob: { params: z.object({ ...job, input: z.string() }), result: jobUpdateSchema },
  stopJob: { params: z.object(job), result: jobUpdateSchema },
};

/** The id of the stream that is a channel program's stdin and stdout. Each run of `relayCommand` opens a further stream. */
export const STDIO = 0;

const channel = { owner: z.string() };
/** `text` is null when the stream has ended. */
const chunkSchema = z.object({ stream: z.int(), text: z.string().nullable() });
export type Chunk = z.infer<typeof chunkSchema>;

const channelEndSchema = z.object({ exitCode: z.number(), stderr: z.string() });
export type ChannelEnd = z.infer<typeof channelEndSchema>;

/** A channel is a program that myco talks to while it runs: an external agent. An owner has at most one. */
const channelContract = {
  openChannel: {
    params: z.object({
      ...channel,
      argv: z.tuple([z.string()], z.string()),
      cwd: launch.cwd,
      env: launch.env,
      confinement: launch.confinement,
      /** What the program may use beyond `confinement`. agent-profiles.ts says what each means. */
      grants: z.object({
        passEnv: z.array(z.string()),
        readable: z.array(z.string()),
        writable: z.array(z.string()),
        writableFiles: z.array(z.string()),
        creatable: z.array(z.string()).optional(),
        hosts: z.array(z.string()).optional(),
      }),
    }),
    /** The program can run `relayCommand`, whose input and output then become another stream of the channel. */
    result: z.object({ relayCommand: z.tuple([z.string()], z.string()) }),
  },
  /** Answers when there is something to read. `end` is set once the program, and all that it started, has ended. */
  readChannel: {
    params: z.object(channel),
    result: z.object({
      chunks: z.array(chunkSchema),
      /** Says which host the sandbox has refused the program since the last read. */
      refusals: z.array(z.string()).optional(),
      end: channelEndSchema.optional(),
    }),
  },
  writeChannel: { params: z.object({ ...channel, stream: z.int(), text: z.string() }), result: z.void() },
  closeChannel: { params: z.object(channel), result: z.void() },
};

/** The first call to a host on stdio. Other calls need not wait for its answer. A repeated `hello` serves as a ping. */
export const greetingContract = {
  hello: {
    params: z.object({
      version: z.number(),
      /** Marks every process that the host starts, so that myco can find them if the host dies. */
      tag: z.string().min(8).optional(),
    }),
    result: z.object({ version: z.number(), pid: z.number() }),
  },
};

export const hostContract = {
  /** The host's home folders, Node version and system. The `myco host` of an older release gives no system. */
  survey: {
    params: z.void(),
    result: z.object({ userHome: z.string(), mycoHome: z.string(), node: z.string(), system: z.string().optional() }),
  },
  sandbox: { params: probeTaskSchema, result: sandboxStateSchema },
  shell: {
    params: z.object({
      ...launch,
      ...output,
      command: z.string(),
      /** Processes that the command leaves running last until this owner is released. With no owner, they end with the command. */
      owner: z.string().optional(),
      /** A file that gets the output as it comes, for a person to watch. The file is removed when the command ends. */
      liveFile: z.string().optional(),
      watchId,
    }),
    result: exitSchema.extend({ output: z.string() }),
  },
  /** The end of what a command has printed so far. Null if it is not running. */
  peekOutput: { params: z.object({ watchId: z.string() }), result: z.string().nullable() },
  edit: { params: editRequestSchema, result: editAnswerSchema },
  browse: { params: pageRequestSchema, result: contentSchema },
  instructions: { params: instructionQuerySchema, result: foundInstructionsSchema },
  ...jobContract,
  ...channelContract,
  /** Runs a program. No shell expands its arguments, so they stay text. */
  exec: {
    params: z.object({
      ...launch,
      argv: z.tuple([z.string()], z.string()),
      stdin: z.string().optional(),
      /**
       * For a program that answers one input after another: the text that ends its answer to `stdin`. The host may then keep
       * the program running for the next such call.
       */
      answerEnd: z.string().optional(),
      /** Set for a program that starts nothing in the background. The host may then start it more cheaply, with no process group of its own. */
      leavesNoProcess: z.boolean().optional(),
    }),
    result: exitSchema.extend({ stdout: z.string(), stderr: z.string() }),
  },
  /** Null if there is no such file, or it is not a regular one of 24 MB at most. */
  readFile: { params: z.object({ path }), result: z.string().nullable() },
  /** The file's ctime, in milliseconds since the epoch. Null if there is no such file. */
  changedAt: { params: z.object({ path }), result: z.number().nullable() },
  writeFile: {
    params: z.object({ path, text: z.string(), append: z.boolean().optional(), within }),
    result: z.void(),
  },
  makeFolder: { params: z.object({ path }), result: z.void() },
  /** Copies each of `paths` from one folder to the same path in another, never outside `to`. Returns the paths that existed. */
  copy: {
    params: z.object({ from: z.string(), to: z.string(), paths: z.array(z.string()), followLinks: z.boolean() }),
    result: z.array(z.string()),
  },
  /** The regular files under a folder, by their paths in it. */
  listFiles: { params: z.object({ folder: z.string() }), result: z.array(z.string()) },
  /** `readPiece` and `writePiece` copy a file between hosts, in base64. */
  readPiece: {
    params: z.object({ path, offset: z.int(), length: z.int(), within }),
    result: z.object({ bytes: z.string(), size: z.int(), mode: z.int() }),
  },
  writePiece: { params: z.object({ path, offset: z.int(), bytes: z.string(), mode: z.int() }), result: z.void() },
  /** Whether the folder holds any process's working directory. Also true if that cannot be found out. */
  isInUse: { params: z.object({ folder: z.string() }), result: z.boolean() },
  /** The bytes in a file, or in all the files under a folder. 0 if there is none. */
  sizeOf: { params: z.object({ path }), result: z.number() },
  remove: { params: z.object({ path, within }), result: z.void() },
  /** A value that differs once any file under the folder has changed. */
  fingerprint: { params: z.object({ folder: z.string(), skip: z.array(z.string()) }), result: z.string() },
  /** Keeps these variables of the host's environment from every later command. */
  withhold: { params: z.object({ variables: z.array(z.string()) }), result: z.void() },
  release: { params: z.object({ owner: z.string() }), result: z.void() },
};

/** What a host asks of the editor in a sandbox. */
export const editorContract = { edit: hostContract.edit };

/** What a host tells myco without being asked. */
export const hostNoticeContract = {
  group: { params: z.object({ id: z.int().min(2), running: z.boolean() }), result: z.void() },
};

export type HostApi = Api<typeof hostContract>;
