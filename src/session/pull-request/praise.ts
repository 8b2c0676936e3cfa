/* Knows the comments that only approve, so that they cost no worker. Anything in doubt is left for a worker to read. */

/** "Yes" and "OK" are not here, since they may answer a question. */
const PHRASES = [
  /(?:(?:this|it|that|all) )?look(?:s|ing) (?:good|great|fine)(?: to me)?(?: now)?/,
  /(?:nice|great|good) (?:work|job)|well done|all good|ship it/,
  /lgtm|approved|nice|great|perfect|thanks|thank you/,
  /\+1|:(?:\+1|thumbsup|shipit|tada|rocket):|[👍🎉🚀✅]/u,
];
const PRAISE = new RegExp(PHRASES.map(({ source }) => source).join('|'), 'giu');
/** Punctuation that asks nothing, and what varies an emoji. */
const FILLER = /^(?:[\s.,!]|\p{Emoji_Modifier}|\p{Variation_Selector})*$/u;

/** True for an empty text too. */
export function isOnlyPraise(text: string): boolean {
  return FILLER.test(text.replace(PRAISE, ''));
}
