import type { SessionOptions } from '../../src/index.ts';
import { NoModel, NoModelOrKey } from '../../src/internal.ts';
import { hasTerminal } from '../tui/text.ts';
import type { Occasion } from './choose.ts';

/** Runs a command. If it has no model to start with and a person is there, they choose one, and it is run again. */
export async function withModel(
  occasion: Occasion & { mayAsk: boolean },
  start: (chosen: SessionOptions) => Promise<unknown>,
): Promise<void> {
  try {
    await start({});
  } catch (error) {
    const lacksModel = error instanceof NoModel || error instanceof NoModelOrKey;
    if (!lacksModel || !occasion.mayAsk || !hasTerminal() || !process.stderr.isTTY) throw error;
    await (await import('./choose.ts')).chooseAndStart(occasion, start, error);
  }
}
