import { setTimeout as sleep } from 'node:timers/promises';
import type { Command } from 'commander';
import { findSession, type Tree } from '../../src/index.ts';
import { withSessionFlags, type SessionFlags } from '../flags.ts';
import { print } from '../output.ts';
import { LiveRegion } from '../tui/live-region.ts';
import { isInteractive, painter } from '../tui/text.ts';
import { treeLines } from '../tui/tree-table.ts';

const WATCH_MS = 400;
/** About a screenful. A larger tree is folded to fit. */
const ROWS = 60;

type Flags = SessionFlags & { watch?: boolean; all?: boolean };

export function addTree(program: Command): void {
  withSessionFlags(program.command('tree'))
    .description('show the agents of a live or ended session')
    .argument('[agent]', 'show only this agent and those below it')
    .option('--watch', 'keep it up to date until the session ends')
    .option('--all', 'fold nothing, however large the tree')
    .action(async (agent: string | undefined, _flags: unknown, command: Command) => {
      const flags = command.optsWithGlobals<Flags>();
      const handle = await findSession({ session: flags.session });
      const read = (): Promise<Tree> => handle.tree(agent);
      const last = flags.watch ? await watch(read, flags) : await read();
      print(render(last, flags));
    });
}

function render(tree: Tree, { json, all }: Flags): string {
  return json ? JSON.stringify(tree) : linesOf(tree, all ? Infinity : ROWS).join('\n');
}

function linesOf(tree: Tree, rows: number): string[] {
  const { stdout } = process;
  return treeLines(tree, { rows, columns: (stdout.isTTY && stdout.columns) || Infinity }, painter(stdout));
}

/** Redraws in place on a terminal; anywhere else, prints the tree again when it has changed. Resolves with its last form. */
async function watch(read: () => Promise<Tree>, flags: Flags): Promise<Tree> {
  let tree = await read();
  const region = !flags.json && isInteractive(process.stdout) ? new LiveRegion(process.stdout) : undefined;
  region?.show((rows) => linesOf(tree, rows));
  let printed = '';
  while (tree.live && process.stdout.writable) {
    const gist = JSON.stringify(tree, (key, value: unknown) => (key === 'seconds' ? undefined : value));
    if (!region && gist !== printed) print(render(tree, flags));
    printed = gist;
    await sleep(WATCH_MS);
    tree = await read();
  }
  region?.clear();
  return tree;
}
