import type { Result, Usage } from '../../src/index.ts';
import { dollars, promptTokens } from '../../src/internal.ts';

export function duration(seconds: number): string {
  if (seconds < 59.95) return `${seconds.toFixed(1)}s`;
  const whole = Math.round(seconds);
  const twoDigits = (value: number): string => String(Math.floor(value)).padStart(2, '0');
  return whole < 3600
    ? `${Math.floor(whole / 60)}m${twoDigits(whole % 60)}s`
    : `${Math.floor(whole / 3600)}h${twoDigits((whole / 60) % 60)}m`;
}

export function tokens(usage: Usage): string {
  return count(promptTokens(usage) + usage.outputTokens);
}

export function count(total: number): string {
  if (total < 1000) return String(total);
  return total < 999_950 ? `${(total / 1e3).toFixed(1)}k` : `${(total / 1e6).toFixed(2)}M`;
}

/** A count without the zeros that end its fraction: 200k, 1.5M, 1.05M. */
export function roundCount(total: number): string {
  return count(total).replace(/[\d.]+/, (digits) => String(Number(digits)));
}

/** Formats a number of bytes, in units of 1,024. */
export function diskSize(bytes: number): string {
  const units = ['kB', 'MB', 'GB', 'TB'];
  const power = units.findLastIndex((_, index) => bytes >= 1024 ** (index + 1));
  return power === -1 ? `${bytes} bytes` : `${(bytes / 1024 ** (power + 1)).toFixed(1)} ${units[power]}`;
}

/** Formats a cost. An unknown cost, or a tiny one, is never shown as $0.00. */
export function cost({ costUsd }: Usage): string {
  if (costUsd === null) return 'unknown';
  return costUsd > 0 && costUsd < 0.005 ? '<$0.01' : `$${costUsd.toFixed(2)}`;
}

/** A sentence on the budget, if there is one, with a leading space so that it can follow another sentence. */
export function budgetNote(budget: Result['budget']): string {
  if (!budget) return '';
  const { limitUsd, chargedUsd, spentUsd, reservedUsd } = budget;
  const share = ` Budget: ${dollars(chargedUsd)} of ${dollars(limitUsd)}`;
  if (reservedUsd === 0) return `${share} is spent.`;
  return `${share} is in use (${dollars(spentUsd)} spent, ${dollars(reservedUsd)} reserved).`;
}
