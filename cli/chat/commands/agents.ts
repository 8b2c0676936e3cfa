import { fallBackTo } from '../../../src/internal.ts';
import { usageError } from '../../output.ts';
import { printNote, type SlashCommand, type SlashContext } from './command.ts';

export const AGENT_COMMANDS: SlashCommand[] = [
  {
    name: 'tree',
    terminalOnly: true,
    argument: '[AGENT]',
    description: 'Show the agents, or step into one',
    run: (view, agent) => (agent ? view.stepInto(agent) : view.display.showTree()),
  },
  {
    name: 'orchestrate',
    argument: 'PLAN',
    description: 'Run a plan in the background',
    async run(view, plan) {
      if (!plan) throw usageError('No plan is named.', 'Write `/orchestrate plan.md`.');
      const control = await view.control();
      const started = await control.orchestrate({ plan: plan.replace(/^@/, '').replace(/^"(.*)"$/, '$1') });
      printNote(view, started, 'green');
    },
  },
  {
    name: 'interrupt',
    terminalOnly: true,
    argument: '[TEXT]',
    description: "Interrupt this agent's model or tool call",
    async run(view, text) {
      const [control, agent] = [await view.control(), view.focus];
      await (text ? control.steer({ agent, text, interrupt: true }) : control.interrupt({ agent }));
    },
  },
  ...(['pause', 'unpause'] as const).map((name): SlashCommand => ({
    name,
    terminalOnly: true,
    argument: '[AGENT]',
    description: name === 'pause' ? 'Pause an agent and its subtree' : 'Unpause an agent and its subtree',
    async run(view, agent) {
      const path = await (await view.control()).pause({ agent: agent || view.focus, paused: name === 'pause' });
      view.print(`${path} is ${name}d.`);
    },
  })),
  {
    name: 'cancel',
    terminalOnly: true,
    argument: '[AGENT]',
    description: 'Stop an agent and all below it',
    run: (view, agent) => cancelSubtree(view, agent || view.focus),
  },
];

/** Cancels an agent and its subtree. A chat's root is only interrupted, and its children cancelled, so the chat stays open. */
export async function cancelSubtree(view: SlashContext, agent: string): Promise<void> {
  const control = await view.control();
  if (agent !== '/' || !view.latest.isChat) return view.print(`${await control.cancel({ agent })} is cancelled.`);
  await control.interrupt({ agent });
  const children = (await control.tree()).agents.filter(({ parent }) => parent === '/');
  await Promise.all(children.map(({ path }) => control.cancel({ agent: path }).catch(fallBackTo(undefined))));
}
