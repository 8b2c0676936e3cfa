/* Tells by its name or its value whether a variable holds a secret, which a model's commands do not get. */

/** Words of a name that mean a secret. Each must be a whole word, so `TOKENIZERS_PARALLELISM` and `KEYBOARD` have none. */
const SECRET_WORDS = /^(SECRETS?|PASS|PASSPHRASE|CREDENTIALS?|CREDS|PAT|DSN|AUTH|COOKIE|WEBHOOK|KEYS?|PWD)$/;
/** Endings that mean a secret even when run together with another word, as in `PGPASSWORD`. */
const SECRET_ENDINGS = /(PASSWORD|PASSWD|TOKEN|SECRET|(API|ACCESS|SECRET|PRIVATE)KEY|SSHPASS)$/;
/** Last words which say that the variable is about a secret, and does not hold it. */
const ABOUT_A_SECRET = new Set(
  `PATH FILE DIR HOME SOCK ID NAME USER USERNAME HOST PORT DOMAIN URL URI ENDPOINT ISSUER AUDIENCE TYPE MODE METHOD PROVIDER
  BACKEND STORE HELPER COMMAND CMD ENABLED LIMIT LENGTH SIZE COUNT TTL TIMEOUT PREFIX ALGORITHM BINDINGS`.split(/\s+/),
);
const HARMLESS_NAMES = /^(PWD|GIT_CONFIG_KEY_\d+|(GPG|STARSHIP_SESSION|SORT|CACHE|PARTITION|PRIMARY)_KEY)$/;
const PUBLIC_KEY = /(PUBLIC|PUBLISHABLE)_KEY$/;
/** Values that are a switch or a small number, whatever the name. */
const SWITCH = /^(|true|false|yes|no|on|off|none|\d{1,3})$/i;

/** How the tokens of well-known services start. A long run of a token's characters must follow. */
const TOKEN_STARTS =
  String.raw`sk- [sr]k_(?:live|test)_ whsec_ gh[pousr]_ github_pat_ glpat- xox[abeprs]- xapp- npm_ pypi-
  hf_ gsk_ xai- AIza ya29\. SG\. hvs\. dop_v1_ shpat_ dckr_pat_ lin_api_ sntry[su]_ AGE-SECRET-KEY-`.split(/\s+/);
const SECRET_VALUES = [
  new RegExp(String.raw`(?<![\w/.-])(?:${TOKEN_STARTS.join('|')})[\w-]{20}`),
  /\b(AKIA|ASIA)[A-Z\d]{16}\b/,
  /(?<![\w-])eyJ[\w-]{10,}\.eyJ/,
  /-----BEGIN [A-Z ]{0,20}PRIVATE KEY/,
  /:\/\/[^\s/:@]*:[^\s/@]+@/,
  /[;?&\s](password|pwd|accountkey|token|api_?key|secret)=[^\s;&]/i,
  /\bauthorization[:=] ?(bearer|basic|token)\b/i,
  /\/\/(hooks\.slack\.com|discord\.com\/api\/webhooks)\//,
];

/** Proxy variables are kept even if they hold a password, since without its proxy a command could reach nothing. */
const PROXY_VARIABLE = /(^|_)(HTTPS?|ALL)_PROXY$|^NPM_CONFIG_PROXY$/i;
/** Registry variables lose only their credentials. If one were unset, an install would take a public package of the same name. */
const REGISTRY_VARIABLE = /^(PIP|UV)_\w*INDEX(_URL)?$|_REGISTRY$|^GOPROXY$/i;
export const URL_CREDENTIALS = /(?<=https?:\/\/)[^/\s]*@/g;

/** Whether a variable or a setting with this name and value seems to hold a secret. */
export function looksSecret(name: string, value: string): boolean {
  if (SWITCH.test(value)) return false;
  return isSecretName(name) || SECRET_VALUES.some((pattern) => pattern.test(value));
}

function isSecretName(name: string): boolean {
  const words =
    name
      .replace(/(?<=[a-z])(?=[A-Z])/g, '_')
      .toUpperCase()
      .match(/[A-Z\d]+/g) ?? [];
  const whole = words.join('_');
  if (HARMLESS_NAMES.test(whole) || PUBLIC_KEY.test(whole) || ABOUT_A_SECRET.has(words.at(-1) ?? '')) return false;
  return words.some((word) => SECRET_WORDS.test(word) || SECRET_ENDINGS.test(word));
}

export function secretNamesIn(env: NodeJS.ProcessEnv): string[] {
  return Object.keys(env).filter((name) => !PROXY_VARIABLE.test(name) && looksSecret(name, env[name] ?? ''));
}

/** The variables that a model's command gets. */
export function withoutSecrets(env: NodeJS.ProcessEnv, passEnv: string[]): NodeJS.ProcessEnv {
  const kept = { ...env };
  for (const name of secretNamesIn(env).filter((secret) => !passEnv.includes(secret))) {
    const address = env[name]?.replace(URL_CREDENTIALS, '') ?? '';
    if (REGISTRY_VARIABLE.test(name) && !looksSecret(name, address)) kept[name] = address;
    else delete kept[name];
    // git fails if `GIT_CONFIG_COUNT` counts a key or value that has been removed.
    if (name.startsWith('GIT_CONFIG_')) delete kept.GIT_CONFIG_COUNT;
  }
  return kept;
}
