import { setTimeout as sleep } from 'node:timers/promises';
import type { Command } from 'commander';
import { findSession, type Tree } from '../../src/index.ts';
import { withSessionFlags, type SessionFlags } from '../flags.ts';
import { print } from '../output.ts';
import { LiveRegion } from '../tui/live-region.ts';
import { isInteractive, painter } from '../tui/text.ts';

const WATCH_MS = 400;
/** About a screenful. A larger tree is folded to fit. */
const MAX_ROWS = 60;

type Flags = SessionFlags & { watch?: boolean; all?: boolean };
type Draw = (tree: Tree, rows?: number) => string[];

export function addTree(program: Command): void {
  withSessionFlags(program.command('tree'))
    .description('show the agents of a live or ended session')
    .argument('[agent]', 'show only this agent and those below it')
    .option('--watch', 'keep it up to date until the session ends')
    .option('--all', 'show every agent, however large the tree')
    .action(async (agent: string | undefined, _flags: unknown, command: Command) => {
      const flags = command.optsWithGlobals<Flags>();
      const handle = await findSession({ session: flags.session });
      const read = (): Promise<Tree> => handle.tree(agent);
      const draw = flags.json ? (tree: Tree): string[] => [JSON.stringify(tree)] : await tableDrawer(flags);
      const last = flags.watch ? await watch(read, draw, flags) : await read();
      print(draw(last).join('\n'));
    });
}

async function tableDrawer({ all }: Flags): Promise<Draw> {
  const { treeLines } = await import('../tui/tree-table.ts');
  const { stdout } = process;
  return (tree, rows = all ? Infinity : MAX_ROWS) =>
    treeLines(tree, { rows, columns: (stdout.isTTY && stdout.columns) || Infinity }, painter(stdout));
}

/** Redraws the tree in place on a terminal, and elsewhere reprints it when it changes. Resolves with the final tree. */
async function watch(read: () => Promise<Tree>, draw: Draw, flags: Flags): Promise<Tree> {
  let tree = await read();
  const region = !flags.json && isInteractive(process.stdout) ? new LiveRegion(process.stdout) : undefined;
  region?.show((rows) => draw(tree, rows));
  let printed = '';
  while (tree.live && process.stdout.writable) {
    const withoutTimes = JSON.stringify(tree, (key, value: unknown) => (key === 'seconds' ? undefined : value));
    if (!region && withoutTimes !== printed) print(draw(tree).join('\n'));
    printed = withoutTimes;
    await sleep(WATCH_MS);
    tree = await read();
  }
  region?.clear();
  return tree;
}
