/*
 * Finds loops. A turn is a repeat if one of the last few made the same calls and got the same results, and a loop is
 * a run of repeats. So one rule covers a single call, a cycle, and a few calls in any order. Anything new ends it.
 */
import { createHash } from 'node:crypto';
import * as z from 'zod';
import { parseJson } from '../core/json.ts';
import { callsOf, textOf, type Content, type ToolCall } from '../core/messages.ts';
import type { AgentEntry, EntryOf, LoopCount } from '../rollout/records.ts';
import { withoutNoise } from './noise.ts';

/** How many turns are remembered, and so the longest cycle that is found. */
const LONGEST_CYCLE = 6;
/** How many repeated turns are allowed before the warning, and after it. A longer cycle may go round twice, up to `most` turns. */
const PATIENCE = {
  tight: { beforeWarning: 4, afterWarning: 5, most: 10 },
  sleeping: { beforeWarning: 14, afterWarning: 10 },
};
const NO_TURNS: LoopCount = { recent: [], repeats: 0 };

const sleepingInput = z.object({ command: z.string().regex(/\bsleep\b/) });

type Turn = LoopCount['recent'][number];

/** The last reply's calls, and what has come back so far. */
interface OpenTurn {
  calls: ToolCall[];
  results: Map<string, EntryOf<'tool.result'>>;
  mail: Content;
}

export interface Loop {
  /** What is due now. */
  step: 'warn' | 'stop';
  repeats: number;
  /** Whether the agent lets time pass between its calls, as a poll does. */
  sleeps: boolean;
}

/** Counts repeated turns from an agent's transcript records. A compaction drops the earlier records, so its record carries the count. */
export class LoopWatch {
  #closed = NO_TURNS;
  #open: OpenTurn | undefined;

  get count(): LoopCount {
    return this.#open ? withTurn(this.#closed, this.#open) : this.#closed;
  }

  /** The loop that the agent is in, if it is time to do something about it. */
  get loop(): Loop | undefined {
    const { recent, repeats, warnedAt } = this.count;
    const cycle = recent.slice(-repeats);
    if (repeats === 0 || cycle.every(({ pace }) => pace === 'waiting')) return undefined;
    const sleeps = cycle.some(({ pace }) => pace !== 'tight');
    const twoRounds = Math.min(2 * new Set(cycle.map(({ calls }) => calls)).size, PATIENCE.tight.most);
    const { beforeWarning, afterWarning } = PATIENCE[sleeps ? 'sleeping' : 'tight'];
    const allowed = Math.max(warnedAt === undefined ? beforeWarning : afterWarning, twoRounds);
    if (repeats - (warnedAt ?? 0) < allowed) return undefined;
    return { step: warnedAt === undefined ? 'warn' : 'stop', repeats, sleeps };
  }

  reset(): void {
    this.#close(NO_TURNS);
  }

  apply(entry: AgentEntry): void {
    switch (entry.type) {
      case 'reply':
        this.#close(this.count);
        this.#open = { calls: callsOf(entry), results: new Map(), mail: [] };
        break;
      case 'tool.result':
        this.#open?.results.set(entry.callId, entry);
        break;
      case 'prompt':
        this.#open?.mail.push(...entry.content.filter((_, index) => entry.sources?.[index]?.kind !== 'notice'));
        if (entry.isLoopWarning) this.#close({ ...this.count, warnedAt: this.count.repeats });
        break;
      case 'compacted':
        this.#close(entry.loopCount ?? NO_TURNS);
        break;
      default:
    }
  }

  #close(count: LoopCount): void {
    this.#closed = count;
    this.#open = undefined;
  }
}

function withTurn(count: LoopCount, open: OpenTurn): LoopCount {
  if (hasWaitedOut(open)) return NO_TURNS;
  const turn = summaryOf(open);
  // A call that was cut short, as by a crash, shows nothing new, whatever its result says.
  const isCutShort = [...open.results.values()].some(({ cutShort }) => cutShort);
  const isRepeat = count.recent.some(
    ({ calls, results }) => calls === turn.calls && (isCutShort || results === turn.results),
  );
  const recent = [...count.recent, turn].slice(-LONGEST_CYCLE);
  return isRepeat ? { ...count, recent, repeats: count.repeats + 1 } : { recent, repeats: 0 };
}

/** Whether a `wait` of the turn lasted as long as it was allowed to. */
function hasWaitedOut({ calls, results }: OpenTurn): boolean {
  return calls.some(
    ({ id, name }) => name === 'wait' && textOf(results.get(id)?.content ?? []).startsWith('Timed out'),
  );
}

function summaryOf(turn: OpenTurn): Turn {
  const answered = turn.calls.map((call) => {
    const { content = [], isError } = turn.results.get(call.id) ?? {};
    return { call: `${call.name} ${inputOf(call)}`, result: [isError, essenceOf(content)] };
  });
  answered.sort((a, b) => Number(a.call > b.call) - Number(a.call < b.call));
  return {
    calls: digestOf(answered.map(({ call }) => call)),
    results: digestOf([answered.map(({ result }) => result), essenceOf(turn.mail)]),
    pace: paceOf(turn),
  };
}

function paceOf({ calls, mail }: OpenTurn): Turn['pace'] {
  // A `wait` counts as waiting only if mail followed it. Otherwise it returned at once.
  const hasWaited = ({ name }: ToolCall): boolean => name === 'wait' && mail.length > 0;
  const hasSlept = (call: ToolCall): boolean => parseJson(call.arguments, sleepingInput) !== undefined;
  if (calls.every(hasWaited)) return 'waiting';
  return calls.some((call) => hasWaited(call) || hasSlept(call)) ? 'sleeping' : 'tight';
}

/** A call's arguments, normalised for order and spacing. `withoutNoise` is not applied, since an edit may change only a timeout. */
function inputOf(call: ToolCall): string {
  const input = parseJson(call.arguments, z.record(z.string(), z.unknown()));
  if (!input) return call.arguments.trim();
  const names = Object.keys(input).sort();
  return JSON.stringify(names.map((name) => [name, input[name]]));
}

function essenceOf(content: Content): string[] {
  return content.map((part) => (part.type === 'text' ? withoutNoise(part.text) : part.base64));
}

function digestOf(value: unknown): string {
  return createHash('sha256').update(JSON.stringify(value)).digest('hex').slice(0, 16);
}
