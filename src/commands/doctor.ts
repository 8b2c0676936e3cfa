import { agentNameIn, chosenModel, profileNamedBy } from '../config/agent-choice.ts';
import { loadConfig, type Config } from '../config/config.ts';
import { presenceHere } from '../config/installed-agents.ts';
import { locate, type Locations } from '../config/locations.ts';
import { fallBackTo, isExpected, MycoError, orElse } from '../core/errors.ts';
import type { Effort } from '../core/messages.ts';
import type { HostPool } from '../hosts/host-pool.ts';
import { LOCAL, type Host } from '../hosts/host.ts';
import { probeHostSandbox } from '../hosts/sandbox/sandbox.ts';
import type { Model } from '../models/model.ts';
import { pickModel, resolveModel } from '../models/resolve.ts';
import { Git } from '../git/git.ts';
import { refuseIfTooOld } from '../git/repository.ts';
import { withHosts } from '../session/standalone-hosts.ts';
import { ok, runCheck, type CheckResult, type Diagnosis } from './diagnosis.ts';
import { diagnoseAgents, diagnoseAgentsOn } from './doctor-agents.ts';
import { diagnoseMcpServers } from './doctor-mcp.ts';
import { checkSetUp } from './import.ts';

const OLDEST_NODE = { major: 20, minor: 19 };

export interface DoctorOptions {
  /** The hosts to check. The default is those in myco's config, without the SSH config's aliases. */
  hosts?: string[];
  agent?: string;
  model?: string;
  effort?: Effort;
  /** Whether to try the model too, which costs a little. */
  live?: boolean;
}

/** Checks all that a session needs. It calls no model unless `live` is set. */
export async function diagnose({ hosts, live = false, effort, ...choice }: DoctorOptions = {}): Promise<Diagnosis[]> {
  const flags = { model: chosenModel(choice), effort };
  const locations = locate(process.cwd(), process.env);
  const node = await runCheck('node', async () => checkNode());
  let config: Config | undefined;
  const settings = await runCheck('config', async () =>
    checkConfig((config = loadConfig(locations, process.env, flags))),
  );
  const loaded = config;
  if (!loaded) return [node, { ...settings, fix: `${settings.fix} The other checks need it, and were skipped.` }];

  let model: Model | undefined;
  const keys = async (): Promise<CheckResult> => {
    const onlyAgents = checkOnlyAgents(loaded);
    if (onlyAgents) return onlyAgents;
    model = await resolveModel(loaded.settings.model ?? pickModel(loaded).name, loaded, locations.cwd);
    return checkKeys(model, live);
  };
  const agent = chosenAgent(loaded, flags.model !== undefined);
  const findings = await withHosts(locations, loaded, async (hostPool) => {
    const names = (hosts ?? Object.keys(loaded.settings.hosts)).filter((name) => name !== LOCAL);
    const diagnoseHost = async (name: string): Promise<Diagnosis[]> => {
      const host = await runCheck(`host ${name}`, () => checkHost(hostPool, name, loaded, locations));
      if (host.status === 'failed') return [host];
      return [host, ...(await diagnoseAgentsOn(hostPool.get(name), loaded, agent).catch(fallBackTo([])))];
    };
    const checks = await Promise.all([
      Promise.resolve(node),
      runCheck('git', () => checkGit(new Git(hostPool.local.api, locations.cwd))),
      Promise.resolve(settings),
      runCheck('keys', keys),
      runCheck('sandbox', () => checkSandbox(hostPool.local, loaded, locations)),
      Promise.resolve(diagnoseAgents(loaded, agent)),
      ...diagnoseMcpServers(loaded, locations.project),
      ...names.map(diagnoseHost),
    ]);
    const setUp = await checkSetUp(loaded, locations);
    return [...checks.flat(), ...(setUp ? [{ name: 'set-up', ...setUp }] : [])];
  });
  if (!live || !model) return findings;
  const { diagnoseModel } = await import('./doctor-live.ts');
  return [...findings, ...(await diagnoseModel(model, loaded))];
}

function checkNode(): CheckResult {
  const [major = 0, minor = 0] = process.versions.node.split('.').map(Number);
  if (major > OLDEST_NODE.major || (major === OLDEST_NODE.major && minor >= OLDEST_NODE.minor))
    return ok(process.version);
  const fix = `Install Node ${OLDEST_NODE.major}.${OLDEST_NODE.minor} or later.`;
  return { status: 'failed', message: `${process.version} is too old.`, fix };
}

function checkConfig({ warnings }: Config): CheckResult {
  if (warnings.length === 0) return ok('It is valid.');
  return { status: 'warning', message: warnings.join(' '), fix: 'Correct, remove or trust each of those settings.' };
}

async function checkGit(git: Git): Promise<CheckResult> {
  const version = await readGitVersion(git);
  if (!version) return { status: 'failed', message: 'It is not installed, or not on PATH.', fix: 'Install git.' };
  refuseIfTooOld(version);
  if (await git.succeeds(['var', 'GIT_COMMITTER_IDENT'])) return ok(version);
  const fix = 'Run `git config --global user.name NAME` and `git config --global user.email ADDRESS`.';
  return { status: 'failed', message: 'git does not know who you are, so myco cannot commit.', fix };
}

/** The external agent that a plan which names none would run with. */
function chosenAgent(config: Config, isByFlag: boolean): string | undefined {
  const { model = '', orchestrate } = config.settings;
  return orchestrate.agent && !isByFlag ? agentNameIn(orchestrate.agent) : profileNamedBy(model, config)?.name;
}

/** The finding for a user who has no model, but has an agent that can run a plan. Undefined for any other user. */
function checkOnlyAgents(config: Config): CheckResult | undefined {
  if (config.settings.model ?? orElse(undefined, () => pickModel(config).name, isExpected)) return undefined;
  const agent = [...config.agents.values()].find((profile) => presenceHere(profile, config) === 'installed');
  if (!agent) return undefined;
  const message = `No model is chosen, and no key chooses one. Plans can run with \`--agent ${agent.name}\`.`;
  return { status: 'warning', message, fix: 'For the chat and -p, set a key or choose a `--model`.' };
}

function checkKeys({ name, provider, externalAgent }: Model, isTried: boolean): CheckResult {
  if (externalAgent) return ok(`${externalAgent.profile.title} signs in by itself. myco has not tried that.`);
  if (provider?.cloud && !provider.apiKey) return ok(`${name} needs no key: it uses the credentials of its cloud.`);
  if (!provider?.apiKey) return ok(`${name} needs no key.`);
  const untried = isTried ? '' : ' It has not been tried: `myco doctor --live` does that.';
  return ok(`${name} has its key, in ${provider.keyVariable}.${untried}`);
}

async function checkSandbox(host: Host, { settings }: Config, locations: Locations): Promise<CheckResult> {
  const { mode } = settings.sandbox;
  const state = await probeHostSandbox(host, settings, locations);
  if ('kind' in state)
    return ok(mode === 'off' ? `${state.kind} works, but the mode is "off".` : `${state.kind} works.`);
  if (mode === 'off') return ok('It is "off".');
  const message = `Agents cannot be confined: ${state.problem}.`;
  return { status: mode === 'on' ? 'failed' : 'warning', message, fix: state.fix };
}

async function checkHost(hostPool: HostPool, name: string, config: Config, locations: Locations): Promise<CheckResult> {
  const host = hostPool.get(name);
  await host.connect();
  const [{ node }, git, sandbox] = await Promise.all([
    host.api.survey(),
    readGitVersion(new Git(host.api, '/')),
    checkSandbox(host, config, locations),
  ]);
  const found = `Node ${node}, ${git ?? 'no git, so it cannot take the tasks of a plan'}. Sandbox: ${sandbox.message}`;
  if (git) return { ...sandbox, message: found };
  const fix = ['Install git there.', sandbox.fix].filter(Boolean).join(' ');
  return { status: sandbox.status === 'failed' ? 'failed' : 'warning', message: found, fix };
}

function readGitVersion(git: Git): Promise<string | undefined> {
  return git.query(['version']).catch((error: unknown) => {
    if (error instanceof MycoError && error.code === 'ToolExecutionFailed') return undefined;
    throw error;
  });
}
