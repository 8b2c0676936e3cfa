/*
 * Keeps a command from the credentials in config files that it needs. Git fails if it cannot read its config, and npm
 * would use another registry, so the command is shown a copy without them.
 */
import { createHash } from 'node:crypto';
import { existsSync, readFileSync, statSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { writeAtomically } from '../../core/atomic-write.ts';
import { orElse } from '../../core/errors.ts';
import { isUnder } from '../../core/paths.ts';
import { runtimeFolder } from '../../core/runtime-folder.ts';
import { rulesFor, type Rule } from './rules.ts';
import { looksSecret, URL_CREDENTIALS } from './secret-variables.ts';

const HEADER_SETTING = /\bextraheader[ \t]*=.*/gi;
const XML_SECRET = /(?<=<(password|passphrase|value)>)[^<]+|(?<=key="\w{0,20}password" value=")[^"]+/gi;
/** A line that sets one thing: `NAME=VALUE`, `NAME: VALUE`, `export NAME=VALUE`, or npm's `//HOST/:NAME=VALUE`. */
const SETTING = /^\s*(?:export +|\/\/\S*:)?([\w.-]+) *[=:] *(\S.*)/;
const EXPORT = /^(\s*)export .*/;
/** A value that only names a variable, or that goes on in the next line. */
const NOT_A_LITERAL = /^["']?\$|[\\([{]$/;
/** Bundler names each sign-in after its server, as in `BUNDLE_GEMS__EXAMPLE__COM: "user:password"`. */
const BUNDLER_SIGN_IN = /^BUNDLE_\w+__(COM|ORG|NET|IO|DEV):/;

/** The rules to add after `rules`, for those of `files` that hold a secret and that a command in `folder` could read. */
export function maskingRules(files: string[], rules: Rule[], folder: string | undefined): Rule[] {
  const [project] = rulesFor('write', folder && !isUnder(homedir(), folder) ? [folder] : []);
  return rulesFor('none', files).flatMap(({ path }): Rule[] => {
    // In a repository of dotfiles, the copy would be committed in the place of the file.
    if (project && isUnder(path, project.path) && !path.includes('/.git/')) return [];
    const text = orElse('', () => (statSync(path).isFile() ? readFileSync(path, 'latin1') : ''));
    const clean = maskedText(text);
    if (clean === text) return [];
    // Seatbelt cannot show a copy. Git can do without the checkout's config, but not without the user's.
    if (process.platform === 'darwin') return /(gitconfig|\/git\/config)$/.test(path) ? [] : [{ path, access: 'none' }];
    const around = rules.findLast((rule) => isUnder(path, rule.path))?.access;
    if (around === 'none' || around === 'replaced') return [];
    return [{ path, access: 'replaced', substitute: fileWith(clean), isReadOnly: true }];
  });
}

export function maskedText(text: string): string {
  const lines = text.replace(URL_CREDENTIALS, '').replace(HEADER_SETTING, '').replace(XML_SECRET, '').split('\n');
  // A shell's block may not be left empty, so a command that does nothing takes the place of an `export`.
  const standIn = (line: string): string[] => (EXPORT.test(line) ? [line.replace(EXPORT, '$1:')] : []);
  return lines.flatMap((line) => (setsSecret(line.trimEnd()) ? standIn(line) : line)).join('\n');
}

function setsSecret(line: string): boolean {
  const [, name = '', value = ''] = SETTING.exec(line) ?? [];
  return BUNDLER_SIGN_IN.test(line) || (!NOT_A_LITERAL.test(value) && looksSecret(name, value));
}

function fileWith(text: string): string {
  const file = join(runtimeFolder(), `masked-${createHash('sha256').update(text).digest('hex').slice(0, 16)}`);
  if (!existsSync(file)) writeAtomically(file, Buffer.from(text, 'latin1'));
  return file;
}
