/* The models that a chat offers, and the choice of `/model` and `/effort` that the next chat starts with. */
import { mkdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import * as z from 'zod';
import type { Config } from '../config/config.ts';
import type { Locations } from '../config/locations.ts';
import { writeAtomically } from '../core/atomic-write.ts';
import { fallBackTo, orElse } from '../core/errors.ts';
import { parseJson } from '../core/json.ts';
import { EFFORTS } from '../core/messages.ts';
import { knownModels } from '../models/catalogue.ts';
import { doubtAboutModel, modelMeantBy } from '../models/model-names.ts';
import { resolveModel } from '../models/resolve.ts';

const choiceSchema = z.object({ model: z.string().optional(), effort: z.enum(EFFORTS).optional() });
type ModelChoice = z.infer<typeof choiceSchema>;

/** `over` is what the user's config said when the choice was made. If the config has changed since, it wins over `chosen`. */
const memorySchema = z.object({ chosen: choiceSchema, over: choiceSchema });

export class ChatModels {
  /** The models that are in the config or have a key. Others can be named too. */
  readonly names: string[];
  readonly #configured: string[];
  readonly #known: string[];
  readonly #file: string;

  constructor(
    private readonly config: Config,
    private readonly locations: Locations,
  ) {
    const { settings, providers } = config;
    this.#known = [...providers.values()].flatMap(({ name, apiKey }) => (apiKey ? knownModels(name) : []));
    this.#configured = [...(settings.model ? [settings.model] : []), ...Object.keys(settings.models)];
    this.names = [...new Set([...this.#configured, ...this.#known])];
    this.#file = join(locations.home, 'chat-model.json');
  }

  meantBy(typed: string, current = this.config.settings.model): string {
    return modelMeantBy(typed, [...this.#known, ...this.#configured], current);
  }

  doubtAbout(name: string): string | undefined {
    return doubtAboutModel(name, this.#configured);
  }

  /** Keeps a choice for later chats. A key that is set to undefined is forgotten. */
  remember(choice: ModelChoice): void {
    const { model, effort } = this.#settingsOf('user');
    const memory = { chosen: { ...this.#stillChosen(), ...choice }, over: { model, effort } };
    orElse(undefined, () => {
      mkdirSync(dirname(this.#file), { recursive: true, mode: 0o700 });
      writeAtomically(this.#file, Buffer.from(JSON.stringify(memory)));
    });
  }

  /** The last choice of model and effort, less any that the project or the environment overrides, or a model that is now unusable. */
  async remembered(): Promise<ModelChoice> {
    const [chosen, above] = [this.#stillChosen(), this.#settingsOf('above')];
    const name = above.model ? undefined : chosen.model;
    const model = name
      ? await resolveModel(name, this.config, this.locations.cwd).catch(fallBackTo(undefined))
      : undefined;
    return { model: model?.name, effort: above.effort ? undefined : chosen.effort };
  }

  #stillChosen(): ModelChoice {
    const { chosen = {}, over = {} } =
      parseJson(
        orElse('', () => readFileSync(this.#file, 'utf8')),
        memorySchema,
      ) ?? {};
    const now = this.#settingsOf('user');
    return {
      model: now.model === over.model ? chosen.model : undefined,
      effort: now.effort === over.effort ? chosen.effort : undefined,
    };
  }

  /** The model and effort that the user's config file sets (`user`), or that the other config layers set (`above`). */
  #settingsOf(layers: 'user' | 'above'): ModelChoice {
    const { sources } = this.config;
    const userFile = join(this.locations.home, 'config.toml');
    const valueOf = <Key extends keyof ModelChoice>(key: Key): ModelChoice[Key] => {
      const setters = sources.filter(({ layer }) => layer[key] !== undefined);
      const found = setters.findLast(({ originOf }) => originOf([key]).startsWith(userFile) === (layers === 'user'));
      const layer: ModelChoice | undefined = found?.layer;
      return layer?.[key];
    };
    return { model: valueOf('model'), effort: valueOf('effort') };
  }
}
