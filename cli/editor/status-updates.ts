import type * as acp from '@agentclientprotocol/sdk';
import type { TaskView } from '../../src/index.ts';
import { EFFORTS, type ViewUpdate } from '../../src/internal.ts';
import { oneLine } from '../tui/text.ts';
import type { SendUpdate } from './updates.ts';

/** What an editor shows beside the conversation: the plan, the usage, the title, and the model and effort. */
export class StatusUpdates {
  readonly #lastSent = new Map<string, string>();

  constructor(
    private readonly send: SendUpdate,
    private readonly models: string[],
  ) {}

  update(latest: ViewUpdate, tasks: TaskView[]): void {
    const { agent, usage, meta } = latest;
    const entries = tasks.filter(({ selected }) => selected).map(planEntryOf);
    if (entries.length > 0) this.#sendIfChanged({ sessionUpdate: 'plan', entries });
    if (meta.title) this.#sendIfChanged({ sessionUpdate: 'session_info_update', title: oneLine(meta.title) });
    this.#sendIfChanged({ sessionUpdate: 'config_option_update', configOptions: configOptionsOf(latest, this.models) });
    if (agent.contextWindow === null) return;
    const cost = usage.costUsd === null ? undefined : { amount: usage.costUsd, currency: 'USD' };
    this.#sendIfChanged({
      sessionUpdate: 'usage_update',
      used: Math.round(agent.contextTokens),
      size: agent.contextWindow,
      cost,
    });
  }

  #sendIfChanged(update: acp.SessionUpdate): void {
    const json = JSON.stringify(update);
    if (this.#lastSent.get(update.sessionUpdate) === json) return;
    this.#lastSent.set(update.sessionUpdate, json);
    this.send(update);
  }
}

/** A model that does not think has no effort to choose. */
export function configOptionsOf({ agent, terms }: ViewUpdate, models: string[]): acp.SessionConfigOption[] {
  const choices = [
    { id: 'model', name: 'Model', category: 'model', current: terms.model ?? agent.model, values: models },
    { id: 'effort', name: 'Effort', category: 'thought_level', current: agent.effort, values: EFFORTS },
  ];
  return choices.flatMap(({ current, values, ...about }) => {
    if (!current) return [];
    const options = [...new Set([...values, current])].map((value) => ({ value, name: value }));
    return { ...about, type: 'select', currentValue: current, options };
  });
}

/** The protocol has no status for a task that has ended badly, so it stays pending, and its text says why. */
function planEntryOf({ title, status, phase }: TaskView): acp.PlanEntry {
  const remark = ['failed', 'skipped', 'cancelled'].includes(status) ? ` (${status})` : '';
  const progress = status === 'done' ? 'completed' : phase && !remark ? 'in_progress' : 'pending';
  return { content: oneLine(title) + remark, priority: 'medium', status: progress };
}
