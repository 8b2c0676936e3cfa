/* Chooses an external agent's model and effort, among the options that its session offers. */
import type { SessionConfigOption, SessionConfigSelectOption } from '@agentclientprotocol/sdk/unstable';
import { MycoError } from '../../core/errors.ts';
import { EFFORTS, type Effort } from '../../core/messages.ts';
import { someOf } from '../../core/text.ts';

const MOST_MODELS_NAMED = 20;

/** `set` resolves with the options as they then are: the levels of effort depend on the model. */
export async function chooseOptions(
  { model, effort }: { model: string | undefined; effort: Effort | undefined },
  offered: SessionConfigOption[],
  set: (id: string, value: string) => Promise<SessionConfigOption[]>,
): Promise<void> {
  let options = offered;
  if (model !== undefined) {
    const { id, choices } = selectOf(options, 'model');
    const wanted = model.toLowerCase();
    const chosen = choices.find(({ value, name }) => [value, name].some((word) => word.toLowerCase() === wanted));
    if (!chosen) throw noSuchModel(model, choices);
    options = await set(id, chosen.value);
  }
  if (effort === undefined) return;
  const { id, choices } = selectOf(options, 'thought_level');
  const levels = EFFORTS.filter((level) => choices.some(({ value }) => value === level));
  const nearest = levels.findLast((level) => EFFORTS.indexOf(level) <= EFFORTS.indexOf(effort)) ?? levels[0];
  if (nearest) await set(id, nearest);
}

function selectOf(
  options: SessionConfigOption[],
  category: string,
): { id: string; choices: SessionConfigSelectOption[] } {
  const option = options.find((each) => each.category === category);
  if (option?.type !== 'select') return { id: '', choices: [] };
  return { id: option.id, choices: option.options.flatMap((each) => ('group' in each ? each.options : each)) };
}

function noSuchModel(model: string, choices: SessionConfigSelectOption[]): MycoError {
  const names = choices.map(({ value }) => value);
  const hint =
    names.length > 0
      ? `Choose one of ${someOf(names, MOST_MODELS_NAMED)}.`
      : 'Name no model, and choose one in its own settings.';
  return new MycoError('ModelNotFound', `It offers no model "${model}".`, { hint });
}
