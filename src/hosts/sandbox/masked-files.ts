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
import { accessAt, isHidden, rulesFor, type Rule } from './rules.ts';
import { looksSecret, URL_CREDENTIALS } from './secret-variables.ts';

/** The parts of a file that are left out, wherever they stand. */
const SECRET_PARTS = [
  URL_CREDENTIALS,
  /\bextraheader[ \t]*=.*/gi,
  /-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----[^-]*-----END [A-Z ]{0,20}PRIVATE KEY-----/g,
  // Maven's passwords and headers, NuGet's passwords, and those in a TOML table of one line.
  /(?<=<(password|passphrase)>)[^<]+/g,
  /(?<=(token|authorization)<\/name>\s{0,80}<value>)[^<]+/gi,
  /(?<=key="\w{0,20}password" value=")[^"]+/gi,
  /(?<=[{,] ?(token|password) ?= ?")[^"]+/g,
];
/** Lines that set one thing, with its name and its value. */
const SETTINGS = [
  /^\s*(?:export +|\/\/\S*:)?([\w.-]+) *[=:] *(\S.*)/,
  // The forms of fish, and of Yarn 1.
  /^\s*set +-\w+ +(\w+) +(\S.*)/,
  /^"?(?:\/\/\S*:)?(_\w+)"? +(\S.*)/,
];
const EXPORT = /^(\s*)export .*/;
/** A value that only names a variable, or that goes on in the next line. */
const NOT_A_LITERAL = /^["']?\$|[\\([{]$/;
/** Bundler names each sign-in after its server, as in `BUNDLE_GEMS__EXAMPLE__COM: "user:password"`. */
const BUNDLER_SIGN_IN = /^BUNDLE_\w+__(COM|ORG|NET|IO|DEV):/;

/** The rules to add after `rules`, for those of `files` that hold a secret and that a command in `folder` could read. */
export function maskingRules(files: string[], rules: Rule[], folder: string | undefined): Rule[] {
  const [project] = rulesFor('write', folder && !isUnder(homedir(), folder) ? [folder] : []);
  return rulesFor('none', files).flatMap(({ path }): Rule[] => {
    // Files in the project are not masked: in a repository of dotfiles, the masked copy would be committed in place of the file.
    if (project && isUnder(path, project.path) && !path.includes('/.git/')) return [];
    const text = orElse('', () => (statSync(path).isFile() ? readFileSync(path, 'latin1') : ''));
    const clean = maskedText(text);
    if (clean === text) return [];
    // Seatbelt cannot show a copy, so the file is hidden. The user's git config stays readable, since git fails without it.
    if (process.platform === 'darwin') return /(gitconfig|\/git\/config)$/.test(path) ? [] : [{ path, access: 'none' }];
    if (isHidden(accessAt(path, rules))) return [];
    return [{ path, access: 'replaced', substitute: fileWith(clean), isReadOnly: true }];
  });
}

export function maskedText(text: string): string {
  const lines = SECRET_PARTS.reduce((rest, part) => rest.replace(part, ''), text).split('\n');
  // A shell's block may not be left empty, so a command that does nothing takes the place of an `export`.
  const standIn = (line: string): string[] => (EXPORT.test(line) ? [line.replace(EXPORT, '$1:')] : []);
  return lines.flatMap((line) => (setsSecret(line.trimEnd()) ? standIn(line) : line)).join('\n');
}

function setsSecret(line: string): boolean {
  const [, name = '', value = ''] = SETTINGS.map((form) => form.exec(line)).find(Boolean) ?? [];
  return BUNDLER_SIGN_IN.test(line) || (!NOT_A_LITERAL.test(value) && looksSecret(name, value));
}

function fileWith(text: string): string {
  const file = join(runtimeFolder(), `masked-${createHash('sha256').update(text).digest('hex').slice(0, 16)}`);
  if (!existsSync(file)) writeAtomically(file, Buffer.from(text, 'latin1'));
  return file;
}
