import type { Image } from '../../core/messages.ts';

/** Of one document, after decompression. */
export const MAX_DOCUMENT_BYTES = 5_000_000;

export const CUTS = {
  size: 'The page is too large, and only its start was loaded.',
  time: 'The page was still loading when `browse.timeout_seconds` ran short, so this is only what had come.',
};
export type Cut = keyof typeof CUTS;

/** What either backend makes of an address. */
export interface Page {
  /** After redirects. */
  url: string;
  status: number;
  /** `[1]` in it stands for the first of `links`. */
  text: string;
  links: string[];
  cut?: Cut;
  screenshot?: Image;
}

export function isTextType(type: string): boolean {
  return /^text\/|[/+-](json|ndjson|xml|javascript|ecmascript|yaml|toml|sh|sql)$/.test(type);
}
