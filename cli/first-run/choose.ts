/* When no model is set up, offers the user ways to start in place of an error. */
import type { MycoError, SessionOptions } from '../../src/index.ts';
import {
  addSetting,
  findWaysToStart,
  isBug,
  NoModel,
  plural,
  type NewSetting,
  type WaysToStart,
} from '../../src/internal.ts';
import { demo } from '../commands/demo.ts';
import { asWarning, printHint, printStderr } from '../output.ts';
import { oneLine } from '../tui/text.ts';
import { planWithAgent } from './plan-with-agent.ts';
import { askLine, askYesOrNo, pickOne } from './questions.ts';

const MOST_MODELS_LISTED = 30;

/** The files in which people set their variables, by the name of their shell. */
const SHELL_FILES: Record<string, string | undefined> = {
  bash: '~/.bashrc',
  zsh: '~/.zshrc',
  fish: '~/.config/fish/config.fish',
};

export interface Occasion {
  /** Set if the user wanted a chat. An external agent cannot chat, so if one is chosen it runs a plan with these flags. */
  chat?: { flags: SessionOptions; firstMessage: string };
}

interface Way {
  label: string;
  /** Asks what else is needed. Resolves with undefined if the user turns back. */
  choose: () => Promise<SessionOptions | 'demo' | undefined>;
}

/** Throws `error` if the user chooses nothing. */
export async function chooseAndStart(
  { chat }: Occasion,
  start: (chosen: SessionOptions) => Promise<unknown>,
  error: MycoError,
): Promise<unknown> {
  for (;;) {
    const found = await findWaysToStart();
    printStderr('myco needs a model or a coding agent to do the work.');
    if (error instanceof NoModel) printHint(oneLine(error.hint ?? ''));
    for (const line of nearlyReady(found)) printStderr(oneLine(line));
    printStderr('\nStart with:');
    const way = await pickOne(waysIn(found), ({ label }) => label);
    if (!way) throw error;
    const chosen = await way.choose();
    printStderr('');
    if (chosen === 'demo') return demo(false);
    if (chosen?.agent && chat) return planWithAgent({ ...chat.flags, ...chosen }, chat.firstMessage);
    if (chosen) return start(chosen);
  }
}

function waysIn(found: WaysToStart): Way[] {
  const agents = found.agents.filter(({ missing }) => !missing);
  const servers = found.servers.filter(({ models }) => models.length > 0);
  return [
    ...agents.map(({ name, title }) => ({
      label: `${title}, which is installed: it drafts and runs plans, with its own sign-in`,
      choose: () => chooseAgent(name, found),
    })),
    ...servers.map(({ title, host, models }) => ({
      label: `${title}, which is running at ${host} with ${plural(models.length, 'model')}`,
      choose: () => chooseLocalModel(models, found),
    })),
    { label: 'An API key: Anthropic, OpenAI, Gemini, OpenRouter and others', choose: () => chooseKey(found) },
    { label: 'The demo: an example plan with scripted replies; needs nothing', choose: () => Promise.resolve('demo') },
  ];
}

function nearlyReady({ agents, servers }: WaysToStart): string[] {
  return [
    ...agents.flatMap(({ title, missing }) =>
      missing ? `To run plans with your ${title}, first install its adapter: ${missing}` : [],
    ),
    ...servers.flatMap(({ title, host, models }) =>
      models.length === 0 ? `${title} is running at ${host}, but has no model to chat with.` : [],
    ),
  ];
}

async function chooseAgent(agent: string, { configFile, planAgent }: WaysToStart): Promise<SessionOptions> {
  if (planAgent === undefined)
    await offerToKeep({ table: 'orchestrate', key: 'agent', value: agent }, configFile, `--agent ${agent}`);
  return { agent };
}

async function chooseLocalModel(models: string[], { configFile }: WaysToStart): Promise<SessionOptions | undefined> {
  const unlisted = models.length - MOST_MODELS_LISTED;
  if (models.length > 1) printStderr(`\nWhich model?${unlisted > 0 ? ` --model takes ${unlisted} more.` : ''}`);
  const model = models.length > 1 ? await pickOne(models.slice(0, MOST_MODELS_LISTED), String) : models[0];
  if (model === undefined) return undefined;
  await offerToKeep({ key: 'model', value: model }, configFile, `--model ${model}`);
  return { model };
}

async function chooseKey({ keys }: WaysToStart): Promise<SessionOptions | undefined> {
  printStderr('\nWhose key?');
  const picked = await pickOne(keys, ({ provider, variable }) => `${provider} (${variable})`);
  if (!picked) return undefined;
  const file = SHELL_FILES[process.env.SHELL?.split('/').at(-1) ?? ''] ?? "your shell's start-up file";
  printStderr(`\nmyco stores no key. To keep yours, add this to ${file}, and open a new terminal:`);
  printStderr(`  export ${picked.variable}=...`);
  const key = await askLine('Paste it to use it for this run only (it is hidden), or press Enter:', { isHidden: true });
  return key ? { env: { ...process.env, [picked.variable]: key } } : undefined;
}

async function offerToKeep(setting: NewSetting, file: string, flag: string): Promise<void> {
  const { table, key, value } = setting;
  const line = `\`${key} = ${JSON.stringify(value)}\` ${table ? `under [${table}] in` : 'at the top of'} ${file}`;
  const byHand = `Next time, pass \`${flag}\`, or put ${line}.`;
  if (!(await askYesOrNo(`Keep ${oneLine(value)} as your default${table ? ' for plans' : ''}?`)))
    return printHint(oneLine(byHand));
  try {
    await addSetting(file, setting);
    printHint(oneLine(`Saved as ${line}.`));
  } catch (error) {
    if (isBug(error) || !(error instanceof Error)) throw error;
    printStderr(asWarning(oneLine(`It is not saved. ${error.message} ${byHand}`)));
  }
}
