import type { Image } from '../../core/messages.ts';

/** The size limit of one document, after decompression. */
export const MAX_DOCUMENT_BYTES = 5_000_000;

export const CUT_NOTICES = {
  size: 'The page is too large, and only its start was loaded.',
  time: 'The page was still loading when `browse.timeout_seconds` ran short, so this is only what had come.',
};
export type Cut = keyof typeof CUT_NOTICES;

/** A web page as either backend has read it. */
export interface Page {
  /** The address after redirects. */
  url: string;
  status: number;
  /** The page's text, in which `[1]` stands for the first of `links`. */
  text: string;
  links: string[];
  cut?: Cut;
  screenshot?: Image;
}

export function isTextType(type: string): boolean {
  return /^text\/|[/+-](json|ndjson|xml|javascript|ecmascript|yaml|toml|sh|sql)$/.test(type);
}
