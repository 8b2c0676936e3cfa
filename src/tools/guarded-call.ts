export interface ShellCommand {
  line: string;
  /** False if the command's starting folder is not known, as in a shell that has been used before. */
  isInFolder: boolean;
  /** True for input to a running program, which need not be a shell script at all. */
  mayBeData?: boolean;
  isUnconfined?: boolean;
}

/** As much of a call as rules and approvals look at. */
export interface GuardedCall {
  tool: string;
  input?: unknown;
  command?: ShellCommand;
  paths?: string[];
}
