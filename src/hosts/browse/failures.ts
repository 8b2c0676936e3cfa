/* The errors that both browse backends share. The model sees only the message, so each message includes the fix. */
import { startOf } from '../../core/cuts.ts';
import { toolFailure, type MycoError } from '../../core/errors.ts';
import type { PageRequest } from '../protocol.ts';

export function tooSlow({ url, timeoutSeconds }: PageRequest): MycoError {
  return toolFailure(
    `${url} could not be read within ${timeoutSeconds} s. Try again, or ask the user to raise \`browse.timeout_seconds\`.`,
  );
}

export function unreachable(url: string, cause: string, fix?: string): MycoError {
  return toolFailure(
    `${url} could not be loaded: ${cause}. ${fix ?? 'Check the address, and that this host can reach it'}.`,
  );
}

export function notText(url: string, type: string): MycoError {
  return toolFailure(`${url} is not text (${type || 'no type given'}). Download it with bash, as by \`curl -LO\`.`);
}

export function badStatus(url: string, status: number, pageText: string): MycoError {
  if (status === 407)
    return toolFailure(`${url} could not be loaded: the proxy wants a password, which Chromium cannot give. lynx can.`);
  let fix = 'Check the address, or search for the page.';
  if (status === 401 || status === 403) fix = 'It wants a login or turns programs away, so look for another source.';
  if (status === 429 || status >= 500) fix = 'Try again later.';
  return toolFailure(`${url} answered HTTP ${status}. ${fix}\n\n${startOf(pageText, 500)}`.trim());
}
