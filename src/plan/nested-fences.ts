const FENCE = /^\s*(`{3,}|~{3,})([^`]*)$/;

/**
 * Lengthens the outer fence of a `markdown` code block that has fences inside it, if those pair up. Authors forget to
 * do so, and by the standard the block would end early and its real end would open a block that hides the next task.
 */
export function widenNestedFences(lines: string[]): string[] {
  const widened = [...lines];
  let outer: { index: number; fence: string; quotesMarkdown: boolean; depth: number; nests: boolean } | undefined;
  for (const [index, line] of lines.entries()) {
    const [, fence, info = ''] = FENCE.exec(line) ?? [];
    if (!fence) continue;
    if (!outer) {
      outer = { index, fence, quotesMarkdown: /^\s*(markdown|mdx?)\b/i.test(info), depth: 0, nests: false };
    } else if (!fence.startsWith(outer.fence)) continue;
    else if (info.trim()) {
      if (outer.quotesMarkdown) outer = { ...outer, depth: outer.depth + 1, nests: true };
    } else if (outer.depth > 0) outer.depth--;
    else {
      if (outer.nests) for (const at of [outer.index, index]) widened[at] = (lines[at] ?? '').replace(/[`~]/, '$&$&$&');
      outer = undefined;
    }
  }
  return widened;
}
