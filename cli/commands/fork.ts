import type { Command } from 'commander';
import { forkSession, MycoError } from '../../src/index.ts';
import { flagsFor, positiveInteger } from '../flags.ts';
import { paint, print, printAside, printJson } from '../output.ts';
import { resume, withResumeFlags, type ResumeFlags } from './resume.ts';

type Flags = ResumeFlags & { at?: number };

const ONLY_FOR_A_RUN = ['model', 'effort', 'budget', 'jobs', 'sandbox'] as const;

export function addFork(program: Command): void {
  withResumeFlags(program.command('fork'))
    .description('copy a session into an independent one, and print its id; with -p, run the copy')
    .option('--at <seq>', 'the last record to take (default: the last of all)', positiveInteger)
    .action((id: string | undefined, flags: Flags) => fork(flagsFor(id, { ...program.opts(), ...flags })));
}

async function fork({ at, ...flags }: Flags): Promise<void> {
  const idle = flags.prompt === undefined && ONLY_FOR_A_RUN.find((name) => flags[name] !== undefined);
  if (idle) {
    const hint = `Add -p PROMPT, or fork first and then give --${idle} to \`myco resume\`.`;
    throw new MycoError('UsageInvalid', `--${idle} has no effect, because without -p the fork is not run.`, { hint });
  }
  const forked = await forkSession({ session: flags.session, at, prompt: flags.prompt });
  const { session } = forked;
  const news = `Session ${session} is a fork of ${forked.from} at record ${forked.at}.`;
  if (flags.json) printJson({ type: 'forked', ...forked });
  if (flags.prompt !== undefined) {
    printAside(paint('dim', news));
    return resume({ ...flags, session });
  }
  if (!flags.json) print(session);
  printAside(paint('dim', `${news} \`myco resume ${session}\` runs it.`));
}
