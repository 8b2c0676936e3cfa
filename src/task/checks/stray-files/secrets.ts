/* Recognises the secrets that a change adds: by a token's format, or by a file's name and what it assigns. */

import { posix } from 'node:path';
import type { ChangedFile } from '../../change.ts';
import { linesAddedTo } from '../changed-lines.ts';

export interface AddedSecret {
  /** The rest of a sentence that starts with the file's path. It never has the secret's value. */
  problem: string;
  /** Set for a token that a service issued. Keys and passwords, unlike those, are also made up for tests. */
  isIssued?: boolean;
  /** Set if only the file's name suggests a secret. */
  isDoubtful?: boolean;
}

const TOKEN_FORMATS = Object.entries({
  'an AWS access key': /\b(?:AKIA|ASIA)[A-Z2-7\d]{16}\b/g,
  'a GitHub token': /\b(?:gh[pousr]_[A-Za-z\d]{36,255}|github_pat_\w{60,255})/g,
  'a GitLab token': /\bglpat-[\w-]{20,255}/g,
  'an Anthropic key': /\bsk-ant-[a-z]{3,5}\d\d-[\w-]{32,255}/g,
  'an OpenAI key': /\bsk-(?:(?:proj|svcacct|admin)-[\w-]{40,255}|[A-Za-z\d]{48}\b)/g,
  'an OpenRouter key': /\bsk-or-v1-[a-f\d]{64}/g,
  'a Google key': /\b(?:AIza[\w-]{35}|GOCSPX-[\w-]{28})(?![\w-])/g,
  'a Slack token': /\bxox[abprs]-\d{8,14}-[A-Za-z\d-]{16,255}/g,
  'a Slack webhook': /\bhooks\.slack\.com\/services\/T\w{8,12}\/B\w{8,12}\/\w{24}/g,
  'a Stripe key': /\b[sr]k_live_[A-Za-z\d]{20,255}/g,
  'an npm token': /\bnpm_[A-Za-z\d]{36}\b/g,
  'a PyPI token': /\bpypi-AgE[\w-]{50,255}/g,
  'a RubyGems key': /\brubygems_[a-f\d]{48}\b/g,
  'a Hugging Face token': /\bhf_[A-Za-z\d]{34}\b/g,
  'a SendGrid key': /\bSG\.[\w-]{22}\.[\w-]{43}/g,
  'a DigitalOcean token': /\bdo[opr]_v1_[a-f\d]{64}/g,
});
/** What a made-up token has: a telling word, a run of one character, or the alphabet or digits in order. */
const MADE_UP = /example|sample|dummy|fake|placeholder|redacted|your|xxxx|(.)\1{5}|abcdefg|1234567/i;

/** The header of a private key and the start of its body. Code that only looks for the header has no body. */
const PRIVATE_KEY = /-----BEGIN [A-Z ]{0,20}PRIVATE KEY(?: BLOCK)?-----(?:(?!-----)[^]){0,200}?[A-Za-z\d+/]{40}/g;

const KEY_FILE = /^id_(rsa|dsa|ecdsa|ed25519)$|\.(p12|pfx|jks|keystore|ppk)$|^master\.key$/;
/** Files that are there to hold a login. */
const LOGIN_FILE = /^([._]netrc|\.pgpass|\.git-credentials|\.htpasswd|\.vault[-_](token|pass\w*))$/;
/** Files of settings, which are secret if they assign a secret. */
const SETTINGS_FILES = [
  /^\.env(rc)?($|[._-])|\.env$/,
  /^\.(npmrc|pypirc|yarnrc\.yml|dockercfg|s3cfg|dev\.vars)$|\.tfvars$|\.tfstate$|^kubeconfig$/,
  /^\.?(credentials|secrets?|client_secret[\w.-]*|service[-_]account[\w-]*)(\.(json|ya?ml|toml|ini|txt|properties))?$/,
];
const TEMPLATE = /(^|[._-])(example|sample|template|tmpl|tpl|dist|defaults?|schema|enc|vault)s?($|[._-])/;
/** Files whose names suggest a secret but that hold none: code, translations, workflows and public key stores. */
const NAMESAKES = [
  /\.([cm]?[jt]sx?|py|go|rs|java|rb|md)$/,
  /(^|\/)(locales?|i18n|lang|translations|workflows)\//,
  /(debug\.keystore|trust[\w-]{0,20}\.\w+)$/i,
];

const ASSIGNMENT = /(?<![\w.-])([\w.-]{1,80})["']?\s{0,20}[=:]\s{0,20}["']?([^\s"',]*)/g;
const SECRET_NAME = /(secret|passw(or)?d|[_.-]pass|token|(api|access|private|secret)[_-]?key|key_base)$/i;
/** Names that may be of something else, as in `SORT_KEY=name`. Their value is a secret only if it looks random. */
const VAGUE_NAME = /(^|[_.-])(key|auth|pwd|pass)$/i;
/** Names of values that a web page is given, and so are no secret. */
const PUBLIC_NAME = /public|publishable|site_?key|^(vite|react_app)_/i;
const PASSWORD_IN_URL = /:\/\/[^\s:/@]{0,80}:([^\s/@]{1,200})@(?!localhost|127\.0\.0\.1|db[:/])/;
const PLACEHOLDERS = [
  /^$|^[$<{[%#*.]|^ENC\[|^op:\/\//,
  /^(true|false|null|none|\d{1,4}|test\w*|dev|secret|pass(word)?|postgres|root|admin|todo)$/i,
  /example|sample|dummy|fake|placeholder|change[-_]?(me|this|it)|replace|your|xxx|insecure|[-_]here$/i,
];

/** Whether a file's name is one that secrets are kept under. */
export function hasSecretName(path: string): boolean {
  const name = posix.basename(path).toLowerCase();
  if (TEMPLATE.test(name) || NAMESAKES.some((pattern) => pattern.test(path))) return false;
  return [KEY_FILE, LOGIN_FILE, ...SETTINGS_FILES].some((pattern) => pattern.test(name));
}

/** The secret that the change adds to `file`, if any. A token or a key that it only moves from another file does not count. */
export function secretAddedTo(file: ChangedFile, change: ChangedFile[]): AddedSecret | undefined {
  const added = (pattern: RegExp): string[] =>
    (file.after?.text?.match(pattern) ?? []).filter(
      (found) => !change.some(({ before }) => before?.text?.includes(found)),
    );
  const [kind] = TOKEN_FORMATS.find(([, format]) => added(format).some((token) => !MADE_UP.test(token))) ?? [];
  if (kind) return { problem: `holds what looks like ${kind}`, isIssued: true };
  // If the file already held a private key, the project commits it on purpose, so a replacement key is not reported.
  if (added(PRIVATE_KEY).length > 0 && !file.before?.text?.match(PRIVATE_KEY))
    return { problem: 'holds a private key' };
  return hasSecretName(file.path) ? secretInNamedFile(file) : undefined;
}

function secretInNamedFile(file: ChangedFile): AddedSecret | undefined {
  const name = posix.basename(file.path).toLowerCase();
  const isNew = !file.before && file.after?.bytes !== 0;
  if (KEY_FILE.test(name)) return isNew ? { problem: 'is a private key or a key store' } : undefined;
  if (LOGIN_FILE.test(name)) return isNew ? { problem: 'is a file of credentials' } : undefined;
  if (linesAddedTo(file).some(assignsSecret)) return { problem: 'sets a password, key or token' };
  const isPersonal = /^\.env(\.(.*\.)?local)?$/.test(name);
  return isNew && isPersonal ? { problem: "is a file for one machine's settings", isDoubtful: true } : undefined;
}

function assignsSecret(line: string): boolean {
  if (/^[#;]/.test(line)) return false;
  const assigned = [...line.matchAll(ASSIGNMENT)].flatMap(([, name = '', value = '']) =>
    (SECRET_NAME.test(name) || (VAGUE_NAME.test(name) && value.length >= 8 && /\d/.test(value))) &&
    !PUBLIC_NAME.test(name)
      ? [value]
      : [],
  );
  const values = [...assigned, PASSWORD_IN_URL.exec(line)?.[1] ?? ''];
  return values.some((value) => !PLACEHOLDERS.some((placeholder) => placeholder.test(value)));
}

/** Replaces each token of a well-known format, for text that goes into a commit message. */
export function withoutTokens(text: string): string {
  return TOKEN_FORMATS.reduce((rest, [, format]) => rest.replace(format, '[redacted token]'), text);
}
