type ThinkingType = 'adaptive' | 'enabled' | 'disabled' | 'between_tools';

export interface ClaudeModel {
  window: number;
  maxOutput: number;
  thinking: ThinkingType[];
  /** A thinking type that is only available up to effort `high`. */
  cappedThinking?: ThinkingType;
  efforts: string[];
  allowsPrefill: boolean;
  allowsForcedTools: boolean;
  allowsNullable: boolean;
  /** Whether thinking may only be replayed after the very prefix that it was produced for. */
  bindsThinking: boolean;
  defaultDisplay: 'summarized' | 'omitted';
}

/** Takes every setting that some model takes, but holds a conversation to the rules of the newest ones. */
const GENERIC: ClaudeModel = {
  window: 200_000,
  maxOutput: 64_000,
  thinking: ['adaptive', 'enabled', 'disabled', 'between_tools'],
  efforts: ['low', 'medium', 'high', 'xhigh', 'max'],
  allowsPrefill: false,
  allowsForcedTools: true,
  allowsNullable: true,
  bindsThinking: true,
  defaultDisplay: 'summarized',
};

const V4_5: ClaudeModel = {
  ...GENERIC,
  thinking: ['enabled', 'disabled'],
  efforts: [],
  allowsPrefill: true,
  bindsThinking: false,
};
const V4_6: ClaudeModel = {
  ...V4_5,
  window: 1_000_000,
  maxOutput: 128_000,
  thinking: ['adaptive', 'enabled', 'disabled'],
  efforts: ['low', 'medium', 'high', 'max'],
  allowsPrefill: false,
};
const V4_8: ClaudeModel = {
  ...V4_6,
  thinking: ['adaptive', 'disabled'],
  efforts: GENERIC.efforts,
  defaultDisplay: 'omitted',
};
// On 5.5, binding depends on the age of the account. This server plays a new account.
const V5_5: ClaudeModel = { ...V4_8, thinking: ['adaptive'], allowsForcedTools: false, bindsThinking: true };
const V5_6: ClaudeModel = { ...V5_5, allowsNullable: false };

const MODELS = new Map<string, ClaudeModel>([
  ['claude-opus-5-6', V5_6],
  ['claude-sonnet-5-6', V5_6],
  ['claude-fable-5-2', V5_5],
  ['claude-opus-5-5', V5_5],
  ['claude-sonnet-5-5', { ...V5_5, thinking: ['adaptive', 'between_tools'], cappedThinking: 'between_tools' }],
  [
    'claude-haiku-5-5',
    { ...V5_5, thinking: ['adaptive', 'disabled'], cappedThinking: 'disabled', allowsForcedTools: true },
  ],
  ['claude-opus-5', { ...V4_8, cappedThinking: 'disabled' }],
  ['claude-sonnet-5', V4_8],
  ['claude-opus-4-8', V4_8],
  ['claude-sonnet-4-6', V4_6],
  ['claude-haiku-4-5', V4_5],
]);

export function claudeModel(id: string): ClaudeModel {
  // Gateways and clouds put their own words around the id.
  return MODELS.get(/claude-[a-z]+-\d([-.]\d\b)?/.exec(id)?.[0].replace('.', '-') ?? '') ?? GENERIC;
}
