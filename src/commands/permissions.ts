import { loadConfig } from '../config/config.ts';
import { locate } from '../config/locations.ts';
import { someOf } from '../core/text.ts';
import { allowedStartsFile, readAllowedStarts } from '../session/chat-consent.ts';
import type { SessionOptions } from '../session/options.ts';
import { policyOf } from '../tools/approval-policy.ts';

const MOST_NAMED = 30;
const CONFINED =
  'In a chat, the agent edits the project and commits freely. For anything more it asks to run one command outside ' +
  'the sandbox: Ctrl-Y allows that once, and Ctrl-A always.';

/** What guards a chat in this folder, as lines for the user. */
export async function describePermissions({
  cwd = process.cwd(),
  env = process.env,
  sandbox,
}: SessionOptions): Promise<string[]> {
  const locations = locate(cwd, env);
  const config = loadConfig(locations, env, { sandbox: { mode: sandbox } });
  const { ask, allowed_commands: allowed, rules } = policyOf(config, locations);
  const originsOf = (wanted: string): string[] =>
    rules.flatMap(({ effect, origin }) => (effect === wanted ? origin : []));
  const lists: [string, string[]][] = [
    ['Refused', originsOf('deny')],
    ['Also asked about', [...ask, ...originsOf('ask')]],
    ['Not asked about', [...allowed, ...originsOf('allow')]],
    [`Always allowed outside the sandbox, in ${allowedStartsFile(locations)}`, readAllowedStarts(locations)],
  ];
  return [
    'myco has no permission modes. The sandbox is its permission system, where the machine has one.',
    config.settings.sandbox.mode === 'off' ? 'The sandbox is off, so the agent has your own rights.' : CONFINED,
    'A push, sudo, and what would destroy uncommitted work need your approval.',
    ...lists.flatMap(([title, items]) => (items.length > 0 ? `${title}: ${someOf(items, MOST_NAMED)}` : [])),
    '[approvals] and [sandbox] in the config change this.',
  ];
}
