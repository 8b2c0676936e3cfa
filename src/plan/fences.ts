const FENCE = /^\s*(`{3,}|~{3,})([^`]*)$/;

/**
 * Plans quote Markdown that has fences of its own, and forget to make the outer fence longer. Read by the standard, its
 * end would open a block that swallows the next task. This lengthens such a fence, where those inside it pair up.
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
