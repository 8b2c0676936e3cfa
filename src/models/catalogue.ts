/* The built-in list of known models, with their limits, thinking levels and prices. */
import { BUILT_IN_PROVIDERS } from '../config/built-in-providers.ts';
import type { Effort } from '../core/messages.ts';
import type { Model, Thinking } from './model.ts';
import { scaled, type Pricing } from './pricing.ts';

export type ModelTraits = Partial<Pick<Model, 'contextWindow' | 'maxOutputTokens' | 'thinking' | 'pricing' | 'lacks'>>;

const levels = (...efforts: Effort[]): Thinking => ({ by: 'effort', levels: efforts });
const LOW_TO_HIGH = levels('low', 'medium', 'high');
const LOW_TO_MAX = levels('low', 'medium', 'high', 'xhigh', 'max');
const NONE_TO_MAX = levels('none', 'low', 'medium', 'high', 'xhigh', 'max');

/** Prices in USD per million tokens. */
type Prices = [input: number, cacheRead: number, output: number];

function priced([input, cacheRead, output]: Prices, writeFactor: number): Pricing {
  return { input, cacheRead, output, cacheWrite: input * writeFactor };
}

/** Adds the higher rates that apply to a prompt of more than `above` tokens. */
function withLongRates(above: number, inputFactor: number, outputFactor: number, base: Pricing): Pricing {
  const input = base.input * inputFactor;
  const cacheRead = base.cacheRead * inputFactor;
  const cacheWrite = base.cacheWrite * inputFactor;
  return { ...base, long: { above, input, cacheRead, cacheWrite, output: base.output * outputFactor } };
}

function claude(prices: Prices, thinking: Thinking): ModelTraits & { pricing: Pricing } {
  return { contextWindow: 1_000_000, maxOutputTokens: 128_000, thinking, pricing: priced(prices, 1.25) };
}

/** These models take 922,000 tokens, but input costs double beyond this, so an agent compacts before it. */
const GPT_WINDOW = 272_000;

function gpt(prices: Prices, thinking: Thinking): ModelTraits {
  const pricing = withLongRates(GPT_WINDOW, 2, 1.5, priced(prices, 1.25));
  return { contextWindow: GPT_WINDOW, maxOutputTokens: 128_000, thinking, pricing };
}

function grok(prices: Prices, contextWindow: number, thinking: Thinking): ModelTraits {
  return { contextWindow, thinking, pricing: withLongRates(200_000, 2, 2, priced(prices, 1)) };
}

function plainlyPriced(prices: Prices, contextWindow: number, thinking: Thinking): ModelTraits & { pricing: Pricing } {
  return { contextWindow, thinking, pricing: priced(prices, 1) };
}

const GEMINI_PRO = plainlyPriced([2, 0.2, 12], 1_048_576, LOW_TO_HIGH);
const HAIKU = claude([0.1, 0.01, 0.5], NONE_TO_MAX);
const CATALOGUE = new Map<string, ModelTraits>([
  ['claude-opus-5-6', claude([4, 0.2, 20], LOW_TO_MAX)],
  ['claude-sonnet-5-6', claude([2, 0.1, 10], LOW_TO_MAX)],
  ['claude-fable-5-2', claude([8, 0.2, 40], LOW_TO_MAX)],
  ['claude-opus-5-5', claude([4, 0.2, 20], LOW_TO_MAX)],
  ['claude-sonnet-5-5', claude([2, 0.1, 10], LOW_TO_MAX)],
  ['claude-haiku-5-5', { ...HAIKU, pricing: withLongRates(100_000, 5, 5, HAIKU.pricing) }],
  ['claude-opus-5', claude([5, 0.5, 25], NONE_TO_MAX)],
  ['claude-sonnet-5', claude([2, 0.2, 10], NONE_TO_MAX)],
  ['claude-opus-4-8', claude([5, 0.5, 25], NONE_TO_MAX)],
  ['claude-sonnet-4-6', claude([3, 0.3, 15], levels('none', 'low', 'medium', 'high', 'max'))],
  ['claude-haiku-4-5', { ...claude([1, 0.1, 5], { by: 'budget' }), contextWindow: 200_000, maxOutputTokens: 64_000 }],
  ['gpt-6.3-astra', gpt([8, 0.4, 40], LOW_TO_MAX)],
  ['gpt-6.2-sol', gpt([2, 0.1, 10], LOW_TO_MAX)],
  ['gpt-6.1-terra', gpt([1, 0.05, 5], NONE_TO_MAX)],
  ['gpt-6-luna', gpt([0.1, 0.01, 0.5], NONE_TO_MAX)],
  ['grok-4.7', grok([2, 0.5, 6], 500_000, levels('low', 'medium', 'high', 'xhigh'))],
  ['grok-4.3', grok([1.25, 0.2, 2.5], 1_000_000, levels('none', 'low', 'medium', 'high', 'xhigh'))],
  // From the model lists of @earendil-works/pi-ai 1.11.0.
  ['gemini-4-argon', { ...plainlyPriced([4, 0.2, 20], 1_048_576, LOW_TO_HIGH), maxOutputTokens: 32_768 }],
  ['gemini-3.8-flash', { ...plainlyPriced([1.5, 0.15, 7.5], 1_048_576, LOW_TO_HIGH), maxOutputTokens: 65_536 }],
  [
    'gemini-3.1-pro-preview',
    { ...GEMINI_PRO, maxOutputTokens: 65_536, pricing: withLongRates(200_000, 2, 1.5, GEMINI_PRO.pricing) },
  ],
  [
    'deepseek-v4-pro',
    {
      ...plainlyPriced([1.32, 0.044, 3.96], 1_000_000, levels('none', 'high', 'max')),
      maxOutputTokens: 128_000,
      lacks: ['images'],
    },
  ],
  [
    'deepseek-flash',
    { ...plainlyPriced([0.3, 0.006, 1.2], 1_000_000, levels('none', 'low', 'high', 'max')), maxOutputTokens: 128_000 },
  ],
  ['mistral-large-latest', plainlyPriced([0.7, 0.07, 2.1], 1_048_576, LOW_TO_HIGH)],
  ['mistral-medium-latest', plainlyPriced([1.5, 0.15, 7.5], 262_144, levels('none', 'high'))],
  ['mistral-small-latest', plainlyPriced([0.15, 0.015, 0.6], 262_144, levels('none', 'high'))],
]);

/** Safe assumptions, by name pattern, about models that are older or newer than the catalogue. */
const FAMILIES: [RegExp, ModelTraits][] = [
  [/^claude-[a-z]+-4(-[0-5])?$/, { maxOutputTokens: 32_000, thinking: { by: 'budget' } }],
  [/^claude-[a-z]+-[4-9]/, { maxOutputTokens: 64_000, thinking: LOW_TO_HIGH }],
  [/^(gpt-([5-9]|oss)|o[3-9])/, { thinking: LOW_TO_HIGH }],
  [/^gemini-([3-9]|2\.5|pro|flash)/, { contextWindow: 1_048_576, thinking: LOW_TO_HIGH }],
];

/** GPT-5.6 and later: the openai package, `prompt_cache_options`. Other models cache a prefix wherever it ends. */
const HAS_CACHE_BREAKPOINTS = /^gpt-(5\.[6-9]|[6-9])/;

const CLAUDE_FAMILIES = new Map(
  Object.entries({ opus: 'opus-5-6', sonnet: 'sonnet-5-6', haiku: 'haiku-5-5', fable: 'fable-5-2' }),
);

/**
 * Resolves a family such as `sonnet`, which a role may name in place of `PROVIDER/ID`, on the provider of `current`.
 * Returns undefined if `current` is not a Claude model, and the caller then keeps `current`.
 */
export function modelOfFamily(wanted: string, current = ''): string | undefined {
  const id = CLAUDE_FAMILIES.has(wanted) ? `claude-${CLAUDE_FAMILIES.get(wanted)}` : wanted;
  if (!id.startsWith('claude-') || id.includes('/')) return wanted;
  const provider = /^([^/]+)\/claude-/.exec(current)?.[1];
  return provider && `${provider}/${id}`;
}

/** Bedrock's ids, such as `us.anthropic.claude-haiku-4-5-20251001-v1:0`. The groups are the scope and the model. */
const BEDROCK_ID = /^(?:([a-z-]+)\.)?anthropic\.(.+?)(?:-v\d(?::\d)?)?$/;
/** What Bedrock charges for keeping a request in one region, from the model list of @earendil-works/pi-ai 1.11.0. */
const REGIONAL_SURCHARGE = 1.1;

/** What is known about a model. A gateway's `vendor/` prefix, a cloud's additions and a snapshot's date are ignored. */
export function traitsOf(id: string): ModelTraits {
  const withoutVendor = id.replace(/^.*\//, '');
  const [, scope, onBedrock] = BEDROCK_ID.exec(withoutVendor) ?? [];
  const traits = traitsOfBareId((onBedrock ?? withoutVendor).replace(/[-@]\d{4}-?\d{2}-?\d{2}$/, ''));
  const { pricing } = traits;
  return onBedrock && scope !== 'global' && pricing
    ? { ...traits, pricing: scaled(pricing, REGIONAL_SURCHARGE) }
    : traits;
}

function traitsOfBareId(bare: string): ModelTraits {
  const name = bare.startsWith('claude-') ? bare.replaceAll('.', '-') : bare;
  const traits = CATALOGUE.get(name) ?? FAMILIES.find(([family]) => family.test(name))?.[1] ?? {};
  if (HAS_CACHE_BREAKPOINTS.test(name)) return traits;
  return { ...traits, lacks: ['prompt_cache_breakpoint', ...(traits.lacks ?? [])] };
}

/** The catalogue's models of one provider, each as `PROVIDER/ID`. */
export function knownModels(provider: string): string[] {
  const family = BUILT_IN_PROVIDERS.get(provider)?.family;
  return [...CATALOGUE.keys()].filter((id) => family && id.startsWith(family)).map((id) => `${provider}/${id}`);
}
