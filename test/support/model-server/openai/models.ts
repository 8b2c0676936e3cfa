export interface OpenAiModel {
  /** The most input that it takes. */
  window: number;
  efforts: string[];
  /** xAI words overflow differently, sends ciphertext only on request and does not miss dropped reasoning. */
  isGrok: boolean;
  /** Where a cached prefix may end. Claude is cached only at `cache_control`, which this protocol lacks. */
  caches: 'anywhere' | 'at-breakpoints' | 'never';
}

const LOW_TO_XHIGH = ['low', 'medium', 'high', 'xhigh'];
const LOW_TO_MAX = [...LOW_TO_XHIGH, 'max'];

const GENERIC: OpenAiModel = {
  window: 200_000,
  efforts: ['none', 'minimal', ...LOW_TO_MAX],
  isGrok: false,
  caches: 'anywhere',
};
// Only the window of gpt-6.2-sol is documented. Its siblings borrow it.
const GPT: OpenAiModel = { window: 922_000, efforts: LOW_TO_MAX, isGrok: false, caches: 'at-breakpoints' };

const MODELS = new Map<string, OpenAiModel>([
  ['gpt-6.3-astra', GPT],
  ['gpt-6.2-sol', GPT],
  ['gpt-6.1-terra', { ...GPT, efforts: ['none', ...LOW_TO_MAX] }],
  ['gpt-6-luna', { ...GPT, efforts: ['none', ...LOW_TO_MAX] }],
  ['grok-4.7', { ...GENERIC, window: 500_000, efforts: LOW_TO_XHIGH, isGrok: true }],
  ['grok-4.3', { ...GENERIC, window: 1_000_000, efforts: ['none', ...LOW_TO_XHIGH], isGrok: true }],
]);

export function openAiModel(id: string): OpenAiModel {
  if (id.startsWith('anthropic/')) return { ...GENERIC, caches: 'never' };
  return MODELS.get(id.replace(/^openai\//, '')) ?? GENERIC;
}
