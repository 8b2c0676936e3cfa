import type { Command } from 'commander';
import { forkSession } from '../../src/index.ts';
import { withSessionId, positiveInteger } from '../flags.ts';
import { print, printHint, printJson, usageError } from '../output.ts';
import { resume, withResumeFlags, type ResumeFlags } from './resume.ts';

type Flags = ResumeFlags & { at?: number };

const FLAGS_THAT_NEED_A_PROMPT = ['agent', 'model', 'effort', 'budget', 'jobs', 'sandbox'] as const;

export function addFork(program: Command): void {
  withResumeFlags(program.command('fork'))
    .description('copy a session into an independent one, and print its id; with -p, run the copy')
    .option('--at <seq>', 'the last record to copy (default: all records)', positiveInteger)
    .action((id: string | undefined, flags: Flags) => fork(withSessionId(id, { ...program.opts(), ...flags })));
}

async function fork({ at, ...flags }: Flags): Promise<void> {
  const uselessFlag = flags.prompt === undefined && FLAGS_THAT_NEED_A_PROMPT.find((name) => flags[name] !== undefined);
  if (uselessFlag) {
    const hint = `Add -p PROMPT, or fork first and then give --${uselessFlag} to \`myco resume\`.`;
    throw usageError(`--${uselessFlag} has no effect, because without -p the fork is not run.`, hint);
  }
  const forked = await forkSession({ session: flags.session, at, prompt: flags.prompt });
  const { session } = forked;
  const announcement = `Session ${session} is a fork of ${forked.from} at record ${forked.at}.`;
  if (flags.json) printJson({ type: 'forked', ...forked });
  if (flags.prompt !== undefined) {
    printHint(announcement);
    return resume({ ...flags, session });
  }
  if (!flags.json) print(session);
  printHint(`${announcement} \`myco resume ${session}\` runs it.`);
}
