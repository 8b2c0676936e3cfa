import { resolve } from 'node:path';
import { parseArgs } from 'node:util';

export const USAGE = `Usage: npm run replay -- CLONE [flags]

Has myco land the last commits of a local clone again, with one change that breaks the tests. CLONE is only read.

  --commits N        How many commits to replay (default: 5)
  --verify COMMAND   The plan's gate (default: guessed from the project)
  --setup COMMAND    The plan's setup (default: none)
  --prepare COMMAND  Runs in the user's checkout first. myco starts with the variables that it exports
  --install COMMAND  Installs a fresh clone, in the same shell as the gate (default: guessed from the project)
  --break PATH       The file or folder to break (default: any source)
  --keep             Keeps the scratch folder, as a failure does`;

/** A reason why there is nothing to replay. It is no finding about myco. */
export class CannotReplay extends Error {}

export interface Options {
  clone: string;
  commits: number;
  verify?: string;
  setup?: string;
  prepare?: string;
  install?: string;
  break?: string;
  keep?: boolean;
}

export function optionsOf(args: string[], cwd: string): Options {
  const { values, positionals } = parsed(args);
  const [clone] = positionals;
  if (!clone || positionals.length > 1) throw new CannotReplay('Name one clone.');
  const commits = Number(values.commits ?? 5);
  if (!Number.isSafeInteger(commits) || commits < 1) throw new CannotReplay('--commits takes a whole number from 1.');
  return { ...values, clone: resolve(cwd, clone), commits };
}

function parsed(args: string[]) {
  const text = { type: 'string' } as const;
  const options = { commits: text, verify: text, setup: text, prepare: text, install: text, break: text };
  try {
    return parseArgs({ args, allowPositionals: true, options: { ...options, keep: { type: 'boolean' } } });
  } catch (error) {
    if (!(error instanceof TypeError && 'code' in error)) throw error;
    throw new CannotReplay(error.message);
  }
}
