/* Questions that are answered with a line. They need no cursor movement, so they work on any terminal. */
import { createInterface } from 'node:readline';
import { Writable } from 'node:stream';
import { exitCodeOfRun } from '../exit-codes.ts';
import { paintStderr, printStderr } from '../output.ts';
import { oneLine } from '../tui/text.ts';

/** Resolves with the answer, or with undefined for Ctrl-D. Ctrl-C ends the process, which has started nothing yet. */
export function askLine(question: string, { isHidden = false } = {}): Promise<string | undefined> {
  const output = isHidden ? new Writable({ write: (_chunk, _encoding, done) => done() }) : process.stderr;
  const reader = createInterface({ input: process.stdin, output, terminal: true, historySize: 0 });
  // By now the terminal has stopped echoing, so nothing that is typed after the question can show.
  if (isHidden) process.stderr.write(`${question} `);
  return new Promise((resolve) => {
    let answer: string | undefined;
    reader.on('close', () => {
      if (isHidden || answer === undefined) printStderr('');
      resolve(answer);
    });
    reader.on('SIGINT', () => {
      reader.close();
      process.exit(exitCodeOfRun('cancelled', 'SIGINT'));
    });
    reader.question(`${question} `, (line) => {
      answer = line.trim();
      reader.close();
    });
  });
}

export async function askYesOrNo(question: string): Promise<boolean> {
  return /^y(es)?$/i.test((await askLine(`${question} [y/N]`)) ?? '');
}

/** Lists the items by number, and resolves with the one that is picked, or with undefined if none is. */
export async function pickOne<Item>(items: Item[], labelOf: (item: Item) => string): Promise<Item | undefined> {
  for (const [index, item] of items.entries())
    printStderr(`  ${paintStderr('bold', String(index + 1))}  ${oneLine(labelOf(item))}`);
  for (;;) {
    const answer = await askLine('Type a number, or q for none:');
    if (answer === undefined || /^q(uit)?$/i.test(answer)) return undefined;
    const picked = /^\d+$/.test(answer) ? items[Number(answer) - 1] : undefined;
    if (picked !== undefined) return picked;
  }
}
