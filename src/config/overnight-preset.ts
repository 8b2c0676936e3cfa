import type { ConfigSource } from './layer.ts';

const OUTAGE_HOURS = 12;

/** The settings of `--overnight`. They are the weakest layer of the config, so whatever the user has set wins. */
export const OVERNIGHT_PRESET: ConfigSource = {
  layer: { orchestrate: { review: true, strict: true }, limits: { outage_minutes: OUTAGE_HOURS * 60 } },
  originOf: () => '--overnight',
};
