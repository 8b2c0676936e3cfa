import { chosenModel, profileNamedBy } from '../config/agent-choice.ts';
import { loadConfig, withholdCredentialsOf, type Config } from '../config/config.ts';
import type { Layer } from '../config/layer.ts';
import { locate, type Locations } from '../config/locations.ts';
import { OVERNIGHT_PRESET } from '../config/overnight-preset.ts';
import { loadCustomCommands, type CustomCommand } from '../context/custom-commands.ts';
import { loadRoles } from '../context/role-files.ts';
import type { Roles } from '../context/roles.ts';
import { loadSkills, type Skills } from '../context/skills.ts';
import { MycoError } from '../core/errors.ts';
import { HostConfig } from '../hosts/host-config.ts';
import { LOCAL } from '../hosts/host.ts';
import { probeSandbox } from '../hosts/sandbox/probe.ts';
import { noSandbox } from '../hosts/sandbox/sandbox.ts';
import { buildProbeTask } from '../hosts/sandbox/probe-task.ts';
import type { Model } from '../models/model.ts';
import { effortFor } from '../models/effort.ts';
import { pickModel, resolveModel } from '../models/resolve.ts';
import { requireCountableCost } from '../models/worst-case.ts';
import type { PlanReader } from '../orchestrator/plan-file.ts';
import type { SessionSettings } from '../rollout/records.ts';
import { guardWarnings } from './guard-warnings.ts';
import type { SessionOptions } from './options.ts';
import type { Notify } from '../rollout/rollout.ts';

const LOG_LEVELS = ['error', 'warn', 'info', 'debug'] as const;

/** Resolves the config, hosts, roles and models before a session exists, so that a mistake in them starts nothing and leaves nothing behind. */
export class Preflight {
  readonly locations: Locations;
  readonly config: Config;
  readonly hosts: HostConfig;
  readonly logLevel: (typeof LOG_LEVELS)[number];
  /** Notices that wait for the session to have a rollout. */
  readonly #notices: Parameters<Notify>[] = [];
  #sink: Notify = (...notice) => this.#notices.push(notice);
  readonly #flags: Pick<SessionSettings, 'jobs' | 'budgetUsd' | 'sandbox' | 'overnight'>;
  /** What chose the session's model, if that ranks above the config's files. */
  readonly #chosenBy: 'flag' | 'environment' | undefined;
  #pickedModel: string | undefined;
  #roles: Promise<Roles> | undefined;
  #skills: Promise<Skills> | undefined;
  #customCommands: Promise<CustomCommand[]> | undefined;
  readonly #models = new Map<string | undefined, Promise<Model>>();

  /** `imposed` wins over the config, as flags do. */
  constructor(
    {
      cwd = process.cwd(),
      env = process.env,
      agent,
      model,
      effort,
      jobs,
      budget,
      sandbox,
      overnight,
    }: SessionOptions & Pick<SessionSettings, 'overnight'>,
    imposed: Layer = {},
  ) {
    this.#flags = { jobs, budgetUsd: budget, sandbox, overnight };
    const logLevel = LOG_LEVELS.find((level) => level === (env.MYCO_LOG || 'info'));
    if (!logLevel) {
      const hint = `Set it to one of ${LOG_LEVELS.join(', ')}, or unset it.`;
      throw new MycoError('ConfigInvalid', `$MYCO_LOG is "${env.MYCO_LOG}", which is not a log level.`, { hint });
    }
    this.logLevel = logLevel;
    this.locations = locate(cwd, env);
    const flags = {
      ...imposed,
      model: chosenModel({ agent, model }),
      effort,
      limits: { ...imposed.limits, concurrency: jobs },
      sandbox: { ...imposed.sandbox, mode: sandbox },
    };
    this.#chosenBy = flags.model ? 'flag' : env.MYCO_MODEL ? 'environment' : undefined;
    this.config = loadConfig(this.locations, env, flags, overnight ? OVERNIGHT_PRESET : undefined);
    for (const warning of [...this.config.warnings, ...guardWarnings(this.config)]) this.notify('warning', warning);
    this.hosts = new HostConfig(this.config, this.locations);
    const { settings, toolEnv } = this.config;
    if (settings.sandbox.mode !== 'on') return;
    const { userHome, home: mycoHome } = this.locations;
    const state = probeSandbox(buildProbeTask(settings, { userHome, mycoHome }, this.locations), toolEnv);
    if ('problem' in state) throw noSandbox(LOCAL, state);
  }

  get sessionSettings(): SessionSettings {
    const { model = this.#pickedModel, effort } = this.config.settings;
    return { model, effort, ...this.#flags };
  }

  get planReader(): PlanReader {
    return { cwd: this.locations.cwd, agents: [...this.config.agents.keys()] };
  }

  /** Makes the agent of a plan's front matter, or else of `[orchestrate]`, the session's model, unless a flag chose one. */
  adoptAgent(ofPlan: string | undefined): void {
    const { settings } = this.config;
    const agent = ofPlan ?? (this.#chosenBy ? undefined : settings.orchestrate.agent);
    if (agent !== undefined && this.#chosenBy !== 'flag') settings.model = chosenModel({ agent });
  }

  readonly notify: Notify = (level, message) => this.#sink(level, message);
  readonly warn = (message: string): void => this.notify('warning', message);

  /** Sends `sink` the notices so far, and every later notice. */
  sendNoticesTo(sink: Notify): void {
    this.#sink = sink;
    for (const notice of this.#notices) sink(...notice);
  }

  async roles(): Promise<Roles> {
    const namesAgent = (model: string): boolean => profileNamedBy(model, this.config) !== undefined;
    const roles = await (this.#roles ??= loadRoles(this.locations, namesAgent, this.warn));
    for (const { model } of roles.all()) withholdCredentialsOf(model, this.config);
    return roles;
  }

  customCommands(): Promise<CustomCommand[]> {
    return (this.#customCommands ??= loadCustomCommands(this.locations, this.warn));
  }

  skills(): Promise<Skills> {
    return (this.#skills ??= loadSkills(this.locations, this.warn));
  }

  /** The model of that name, or the session's own. */
  readonly model = (name = this.config.settings.model): Promise<Model> => {
    const model = this.#models.get(name) ?? this.#resolve(name);
    this.#models.set(name, model);
    return model;
  };

  /** The session's model, for a chat or a prompt. Their root has tools that only myco's own worker can call. */
  async conversationModel(): Promise<Model> {
    const model = await this.model();
    if (!model.externalAgent) return model;
    const { name, title } = model.externalAgent.profile;
    const { sources, settings } = this.config;
    const ways = `Choose one with \`--model PROVIDER/ID\`, or run a plan: \`myco orchestrate PLAN --agent ${name}\`.`;
    const isDefault = this.#chosenBy !== 'flag' && sources.some(({ layer }) => layer.model === settings.model);
    const setting = this.#chosenBy === 'environment' ? '$MYCO_MODEL' : 'the `model` of your config';
    const move = ` To keep it for plans alone, replace ${setting} with \`agent = "${name}"\` under [orchestrate].`;
    const message = `The chat and -p need a model, and ${title} is an external agent, which only works on plans.`;
    throw new MycoError('UsageInvalid', message, { hint: isDefault ? ways + move : ways });
  }

  /** Changes the session's own model or effort, and resolves with the model. If the model cannot be resolved, nothing changes. */
  async setModel(overrides: Pick<SessionOptions, 'model' | 'effort'>): Promise<Model> {
    const { settings } = this.config;
    const before = { model: settings.model, effort: settings.effort };
    const adopt = (choice: typeof overrides): void => {
      Object.assign(settings, choice);
      this.#models.clear();
    };
    adopt({ model: overrides.model ?? this.sessionSettings.model, effort: overrides.effort ?? before.effort });
    return this.conversationModel().catch((error: unknown) => {
      adopt(before);
      throw error;
    });
  }

  async #resolve(name: string | undefined): Promise<Model> {
    if (name === undefined) {
      const picked = pickModel(this.config);
      this.#pickedModel = picked.name;
      this.notify('info', `Using ${picked.name}, because ${picked.because}. --model chooses another.`);
      return this.model(picked.name);
    }
    const model = await resolveModel(name, this.config, this.locations.cwd);
    if (this.#flags.budgetUsd !== undefined) requireCountableCost(model);
    const asked = this.config.settings.effort;
    const effort = effortFor(model, asked);
    if (asked && effort !== asked) this.notify('warning', `${name} has no effort "${asked}", so it gets "${effort}".`);
    if (!model.provider && !model.externalAgent)
      this.notify('info', `No model is called: the replies are scripted, in ${model.id}.`);
    return model;
  }
}
