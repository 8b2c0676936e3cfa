import type { AttentionItem } from '../attention-items.ts';
import { outputBlock } from './checks.ts';
import { markup, type Markup } from './markup.ts';

/** What needs the user, in full. */
export function attentionList(items: AttentionItem[]): Markup {
  return markup`<ul class="attention">${items.map(attentionEntry)}</ul>`;
}

function attentionEntry({ kind, heading, passages, output, hint, branch }: AttentionItem): Markup {
  const [cause, ...others] = passages;
  return markup`<li class="${kind}"><p class="prose"><b>${heading}:</b> ${cause}</p>
${output?.trim() && outputBlock(output, 'failed')}${others.map((passage) => markup`<p class="prose">${passage}</p>`)}
${hint && markup`<p class="quiet">${hint}</p>`}${branch && markup`<p class="quiet">Its work is on <code>${branch}</code>.</p>`}</li>`;
}
