export interface OpenAiModel {
  /** The most input that it takes. */
  window: number;
  efforts: string[];
  /** xAI words overflow differently, sends ciphertext only on request and does not miss dropped reasoning. */
  isGrok: boolean;
}

const LOW_TO_XHIGH = ['low', 'medium', 'high', 'xhigh'];
const LOW_TO_MAX = [...LOW_TO_XHIGH, 'max'];

const GENERIC: OpenAiModel = { window: 200_000, efforts: ['none', 'minimal', ...LOW_TO_MAX], isGrok: false };
// Only the window of gpt-6.2-sol is documented. Its siblings borrow it.
const GPT: OpenAiModel = { window: 922_000, efforts: LOW_TO_MAX, isGrok: false };

const MODELS = new Map<string, OpenAiModel>([
  ['gpt-6.3-astra', GPT],
  ['gpt-6.2-sol', GPT],
  ['gpt-6.1-terra', { ...GPT, efforts: ['none', ...LOW_TO_MAX] }],
  ['gpt-6-luna', { ...GPT, efforts: ['none', ...LOW_TO_MAX] }],
  ['grok-4.7', { window: 500_000, efforts: LOW_TO_XHIGH, isGrok: true }],
  ['grok-4.3', { window: 1_000_000, efforts: ['none', ...LOW_TO_XHIGH], isGrok: true }],
]);

export function openAiModel(id: string): OpenAiModel {
  return MODELS.get(id) ?? GENERIC;
}
