/* The commands that show what agents have done. */
import { plural, type FileDiff, type UncommittedChanges } from '../../../src/internal.ts';
import { usageError } from '../../output.ts';
import { oneLine } from '../../tui/text.ts';
import { diffLines, diffSummary } from '../diff-lines.ts';
import { paint, wrapWithBullet } from '../style.ts';
import type { SlashCommand } from './command.ts';

const GROUPS = [
  ['staged', 'Staged'],
  ['unstaged', 'Not staged'],
  ['untracked', 'New files'],
] as const;

export const WORK_COMMANDS: SlashCommand[] = [
  {
    name: 'diff',
    terminalOnly: true,
    description: 'Show what has changed since the last commit',
    async run(view) {
      const changes = await (await view.control()).changes({ agent: view.focus });
      view.show({ draw: ({ width }) => changeLines(changes, width) });
    },
  },
  {
    name: 'open',
    terminalOnly: true,
    argument: '[all]',
    description: 'Show output, diffs and thinking in full',
    async run(view, extent) {
      if (extent && extent !== 'all') throw usageError(`/open does not take "${extent}".`, 'Write `/open all`.');
      view.setOpen(true, extent ? Infinity : undefined);
    },
  },
  {
    name: 'fold',
    terminalOnly: true,
    description: 'Show them in short again',
    run: async (view) => view.setOpen(false),
  },
];

function changeLines(changes: UncommittedChanges, width: number): string[] {
  const { conflicted, moreUntracked } = changes;
  const blocks = [
    conflicted.map((path) => paint('red', `Conflict in ${oneLine(path)}`)),
    ...GROUPS.flatMap(([group, title]) => {
      const diffs = changes[group];
      return diffs.length > 0 ? [[paint('cyan', title)], ...diffs.map((diff) => fileLines(diff, width))] : [];
    }),
    moreUntracked > 0 ? [paint('dim', `… and ${plural(moreUntracked, 'more new file')}`)] : [],
  ];
  const lines = blocks.flatMap((block) => (block.length > 0 ? ['', ...block] : [])).slice(1);
  return lines.length > 0 ? lines : ['Nothing has changed since the last commit.'];
}

function fileLines(diff: FileDiff, width: number): string[] {
  const details = [diffSummary(diff), diff.change !== 'changed' && diff.change].filter(Boolean).join(', ');
  const heading = `${paint('bold', oneLine(diff.path))} ${paint('dim', oneLine(details))}`;
  return [...wrapWithBullet(paint('cyan', '●'), heading, width), ...diffLines(diff, { width, isOpen: true })];
}
