import type { MycoError } from '../../../src/index.ts';
import { EFFORTS } from '../../../src/internal.ts';
import { usageError } from '../../output.ts';
import { oneLine } from '../../tui/text.ts';
import { paint } from '../style.ts';
import type { Choice } from '../view.ts';
import { printNote, type SlashCommand, type SlashContext } from './command.ts';

const DEFAULT = 'default';
const REMEMBERED = ' It is remembered for the next chat.';

export const MODEL_COMMANDS: SlashCommand[] = [
  {
    name: 'compact',
    argument: '[FOCUS]',
    description: 'Summarise the conversation, to make room',
    async run(view, focus) {
      if (view.latest.agent.isAtWork) view.print(paint('dim', 'It will compact before its next model call.'));
      view.beginTurn();
      // Not awaited, so that the user can keep typing during the compaction.
      (await view.control())
        .compact({ agent: view.focus, focus: focus || undefined })
        .catch((error: MycoError) => error.code === 'Cancelled' || view.printError(error));
    },
  },
  {
    name: 'model',
    argument: '[PROVIDER/ID]',
    description: 'Change the model',
    async run(view, name) {
      const { models } = view.sources;
      const current = view.latest.terms.model;
      const typed =
        name ||
        (await view.display.choose(
          'Which model?',
          choicesOf([...(current ? [current] : []), ...models.names], current),
        ));
      if (!typed) return;
      if (typed === DEFAULT) return forget(view, 'model');
      const model = models.meantBy(typed, current);
      await (await view.control()).retune({ model });
      const doubt = models.doubtAbout(model);
      if (!doubt) models.remember({ model });
      view.print(`The root's model is now ${oneLine(model)}.${doubt ? '' : REMEMBERED}`);
      if (doubt) printNote(view, doubt, 'yellow');
    },
  },
  {
    name: 'effort',
    argument: '[LEVEL]',
    description: 'Change how hard the model thinks',
    async run(view, level) {
      const wanted =
        level || (await view.display.choose('How hard should it think?', choicesOf(EFFORTS, view.latest.agent.effort)));
      if (!wanted) return;
      if (wanted === DEFAULT) return forget(view, 'effort');
      const effort = EFFORTS.find((known) => known === wanted);
      if (!effort) throw usageError(`There is no effort "${wanted}".`, `Choose one of ${EFFORTS.join(', ')}.`);
      await (await view.control()).retune({ effort });
      view.sources.models.remember({ effort });
      view.print(`The root's effort is now ${effort}.${REMEMBERED}`);
    },
  },
];

function forget(view: SlashContext, key: 'model' | 'effort'): void {
  view.sources.models.remember({ [key]: undefined });
  view.print(`This chat keeps its ${key}, and the next starts with the default.`);
}

function choicesOf(values: readonly string[], current: string | null | undefined): Choice[] {
  return [...new Set(values)].map((value) => ({
    value,
    label: oneLine(value),
    description: value === current ? 'in use' : undefined,
  }));
}
