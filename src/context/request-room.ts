/* Fits names and lines into a request by their bytes, since a name in another script takes several for each letter. */

/** The bytes that a text takes in a request's JSON, with room for a separator after it. */
export function bytesInRequest(text: string): number {
  return Buffer.byteLength(JSON.stringify(text));
}

/** The first of the texts, as many as fit in `room` bytes. */
export function firstThatFit(texts: string[], room: number): string[] {
  let used = 0;
  const firstLeft = texts.findIndex((text) => (used += bytesInRequest(text)) > room);
  return firstLeft === -1 ? texts : texts.slice(0, firstLeft);
}
