/* The hidden last line by which myco knows its own replies, which the user's login may have posted. */

const MARKER = /^<!-- myco:reply \S+ -->$/;

export function replyMarker(session: string, task: string): string {
  return `<!-- myco:reply ${session}${task} -->`;
}

/** The marker that ends a comment. One that is quoted, or has words after it, is a person's copy and does not count. */
export function markerOf(text: string): string | undefined {
  const lastLine = text.trimEnd().split('\n').at(-1) ?? '';
  return MARKER.test(lastLine) ? lastLine : undefined;
}
