/*
 * Keeps a command from the credentials in git's config files. Git fails if it cannot read one, so it is shown a copy
 * without them.
 */
import { createHash } from 'node:crypto';
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { writeAtomically } from '../../core/atomic-write.ts';
import { isUnder } from '../../core/paths.ts';
import { runtimeFolder } from '../../core/runtime-folder.ts';
import { rulesFor, type Rule } from './rules.ts';

const URL_CREDENTIALS = /(?<=https?:\/\/)[^/\s]*@/g;
const HEADER_SETTING = /\bextraheader[ \t]*=.*/gi;

/** The rules to add after `rules`, for those of `files` that a command could read. */
export function maskingRules(files: string[], rules: Rule[]): Rule[] {
  const existing = rulesFor('none', files);
  // Seatbelt cannot show a copy. A worktree can do without the checkout's config, but not without the user's.
  if (process.platform === 'darwin') return existing.filter(({ path }) => path.includes('/.git/'));
  return existing.flatMap(({ path }): Rule[] => {
    const around = rules.findLast((rule) => isUnder(path, rule.path))?.access;
    return around === 'none' || around === 'replaced'
      ? []
      : [{ path, access: 'replaced', substitute: cleanCopyOf(path), isReadOnly: true }];
  });
}

function cleanCopyOf(file: string): string {
  const text = readFileSync(file, 'latin1').replace(URL_CREDENTIALS, '').replace(HEADER_SETTING, '');
  const copy = join(runtimeFolder(), `git-config-${createHash('sha256').update(text).digest('hex').slice(0, 16)}`);
  if (!existsSync(copy)) writeAtomically(copy, Buffer.from(text, 'latin1'));
  return copy;
}
