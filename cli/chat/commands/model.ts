import type { MycoError } from '../../../src/index.ts';
import { EFFORTS } from '../../../src/internal.ts';
import { usageError } from '../../output.ts';
import { oneLine } from '../../tui/text.ts';
import { paint } from '../style.ts';
import type { Choice } from '../view.ts';
import type { SlashCommand } from './command.ts';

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
      const model = name || (await view.display.choose('Which model?', view.sources.models.names.map(toChoice)));
      if (!model) return;
      await (await view.control()).retune({ model });
      view.print(`The root's model is now ${oneLine(model)}.`);
    },
  },
  {
    name: 'effort',
    argument: '[LEVEL]',
    description: 'Change how hard the model thinks',
    async run(view, level) {
      const wanted = level || (await view.display.choose('How hard should it think?', EFFORTS.map(toChoice)));
      if (!wanted) return;
      const effort = EFFORTS.find((known) => known === wanted);
      if (!effort) throw usageError(`There is no effort "${wanted}".`, `Choose one of ${EFFORTS.join(', ')}.`);
      await (await view.control()).retune({ effort });
      view.print(`The root's effort is now ${effort}.`);
    },
  },
];

function toChoice(value: string): Choice {
  return { value, label: oneLine(value) };
}
