import { BUILT_IN_PROVIDERS } from '../config/built-in-providers.ts';
import { promptTokens, type TokenCounts } from '../core/usage.ts';

/** Prices in USD per million tokens. */
export interface Rates {
  input: number;
  output: number;
  cacheRead: number;
  cacheWrite: number;
}

export interface Pricing extends Rates {
  /** Higher rates, which apply to the whole request when its prompt has more than `above` tokens. */
  long?: Rates & { above: number };
}

export const FREE: Pricing = { input: 0, output: 0, cacheRead: 0, cacheWrite: 0 };

export function scaled({ long, ...base }: Pricing, factor: number): Pricing {
  const times = ({ input, output, cacheRead, cacheWrite }: Rates): Rates => ({
    input: input * factor,
    output: output * factor,
    cacheRead: cacheRead * factor,
    cacheWrite: cacheWrite * factor,
  });
  return { ...times(base), long: long && { ...long, ...times(long) } };
}

export function costOf(tokens: TokenCounts, pricing: Pricing): number {
  const rates = pricing.long && promptTokens(tokens) > pricing.long.above ? pricing.long : pricing;
  const microdollars =
    tokens.inputTokens * rates.input +
    tokens.outputTokens * rates.output +
    tokens.cacheReadTokens * rates.cacheRead +
    tokens.cacheWriteTokens * rates.cacheWrite;
  return microdollars / 1e6;
}

/** Looks up a model that the catalogue lacks in @pydantic/genai-prices, which is large and so loads on demand. */
export async function lookUpListPrice(provider: string, id: string): Promise<Pricing | undefined> {
  const providerId = BUILT_IN_PROVIDERS.get(provider)?.priceList;
  if (!providerId) return undefined;
  const { calcPrice } = await import('@pydantic/genai-prices');
  const prices = calcPrice({}, id, { providerId })?.model_price;
  if (prices?.input_mtok === undefined || prices.output_mtok === undefined) return undefined;

  const ratesAt = (tokens: number): Rates => {
    const rate = (key: string): number => {
      const price = prices[key] ?? prices.input_mtok ?? 0;
      if (typeof price === 'number') return price;
      return price.tiers.findLast((tier) => tier.start < tokens)?.price ?? price.base;
    };
    const [input, output] = [rate('input_mtok'), rate('output_mtok')];
    return { input, output, cacheRead: rate('cache_read_mtok'), cacheWrite: rate('cache_write_mtok') };
  };
  const above = typeof prices.input_mtok === 'number' ? undefined : prices.input_mtok.tiers[0]?.start;
  return { ...ratesAt(0), long: above === undefined ? undefined : { above, ...ratesAt(above + 1) } };
}
