import { dirname, isAbsolute } from 'node:path';
import type { Locations } from '../config/locations.ts';
import type { ToolRule } from '../config/tool-rule.ts';
import { buildContextUpdate, type ContextUpdate, type SeenStamps, type Topic } from '../context/context-update.ts';
import type { Memory } from '../context/memory.ts';
import { describeNewFacts, FACT_KEY_PREFIX } from '../context/surroundings.ts';
import { waitAtMost } from '../core/abort.ts';
import { paragraphs } from '../core/text.ts';
import type { HostPool } from '../hosts/host-pool.ts';
import { LOCAL } from '../hosts/host.ts';
import { findInstructions, findUserInstructions } from '../hosts/program/instruction-files.ts';
import type { InstructionFile, InstructionQuery } from '../hosts/protocol.ts';
import type { McpServers } from '../mcp/servers.ts';
import { guardsReading } from '../tools/rule-match.ts';
import type { FactFinder } from './fact-finder.ts';
import type { Hooks } from './hooks.ts';
import { SERVER_KEY_PREFIX, serverTopics } from './mcp-instructions.ts';
import { hostOf, resolveWorkFolder, type ToolCaller } from './caller.ts';

const LONGEST_UPDATE = 32_000;
/** Characters of context update for each token of the window, which comes to about a sixth of the window. */
const CHARACTERS_PER_WINDOW_TOKEN = 0.5;
const REMOTE_WAIT_MS = 10_000;
const FILE_KEY_PREFIX = 'instructions in ';
/**
 * The key prefix under which older sessions recorded instructions, one topic for each folder. Such keys are ignored, so the
 * agent is sent the files again, and is not told that the topic is gone.
 */
const FOLDER_KEY_PREFIX = 'instructions of ';
/** The instruction files that each external agent reads from its own folder without myco's help. */
const READS_BY_ITSELF = new Map([
  ['claude', /(^|\/)(CLAUDE(\.local)?\.md$|\.claude\/rules\/)/],
  ['codex', /(^|\/)AGENTS(\.override)?\.md$/],
]);
const NOTES_TITLE = 'Notes from earlier sessions, which may be out of date';

export interface ContextUpdaterDeps {
  locations: Locations;
  rules: ToolRule[];
  hostPool: HostPool;
  memory: Memory | undefined;
  mcp: McpServers | undefined;
  hooks: Hooks;
  factFinder: FactFinder;
  warnOnce: (message: string) => void;
}

/** Finds the instructions, notes, hook output and facts about its surroundings that an agent has not been sent yet. */
export class ContextUpdater {
  constructor(private readonly deps: ContextUpdaterDeps) {}

  /** Builds the agent's next context update. `paths` are the paths that its last tool calls touched. */
  async updateFor(agent: ToolCaller, seenStamps: SeenStamps, paths: string[]): Promise<ContextUpdate> {
    const seenTopics = Object.entries(seenStamps).filter(
      ([key]) =>
        key.startsWith(SERVER_KEY_PREFIX) ||
        ![FACT_KEY_PREFIX, FOLDER_KEY_PREFIX].some((prefix) => key.startsWith(prefix)),
    );
    const [briefing, facts] = await Promise.all([
      this.#briefingFor(agent, Object.fromEntries(seenTopics), paths),
      this.deps.factFinder.factsOf(agent, seenStamps),
    ]);
    const { shared, own, heard } = describeNewFacts(facts, seenStamps);
    return { words: paragraphs(briefing.words, shared), ownWords: own, heard: { ...briefing.heard, ...heard } };
  }

  async #briefingFor(agent: ToolCaller, seenStamps: SeenStamps, paths: string[]): Promise<ContextUpdate> {
    const { memory, hooks, warnOnce } = this.deps;
    const known = Object.keys(seenStamps).flatMap((key) =>
      key.startsWith(FILE_KEY_PREFIX) ? key.slice(FILE_KEY_PREFIX.length) : [],
    );
    const { folder } = resolveWorkFolder(agent).workFolder;
    const instructions = await this.#findInstructions(agent, { folder, paths, known });
    if (!instructions) return { words: '', heard: seenStamps };
    const topics: Topic[] = [
      ...instructions.map(topicOf),
      ...serverTopics(this.deps.mcp, agent.role),
      // Notes and hook output are sent once. Sending every new note to every agent would swamp a large run.
      ...oneTimeTopic('notes', NOTES_TITLE, memory?.digest() ?? '', seenStamps, '`memory` reads the rest.'),
      ...oneTimeTopic('opening', 'From the hooks that ran as the session started', hooks.startOutput, seenStamps, ''),
    ];
    const room = Math.min(
      LONGEST_UPDATE,
      Math.floor((agent.model?.contextWindow ?? Infinity) * CHARACTERS_PER_WINDOW_TOKEN),
    );
    const { cut, ...update } = buildContextUpdate(topics, seenStamps, room);
    for (const { title } of cut)
      warnOnce(
        `${title}: too long, so agents get only the start. All their instructions and notes must fit in ${room} characters.`,
      );
    return update;
  }

  /** The instruction files that apply to the agent. Undefined while its host cannot be reached. */
  async #findInstructions(agent: ToolCaller, asked: InstructionQuery): Promise<InstructionFile[] | undefined> {
    const { hostPool, locations, rules, warnOnce } = this.deps;
    const denied = rules
      .filter(guardsReading)
      .flatMap(({ effect, path, origin }) => (effect === 'deny' && path ? { path, origin } : []));
    const host = hostPool.get(hostOf(agent));
    const query = { ...asked, denied, known: asked.known.filter((file) => !isAbsolute(file)) };
    // Local files are read in this process, so that the first request need not wait for the local host to start.
    let found = host.name === LOCAL ? findInstructions(query) : undefined;
    if (!found && !host.isDown) {
      const answered = host.whileUp(host.api.instructions(query)).then((answer) => (found = answer));
      await waitAtMost(REMOTE_WAIT_MS, answered);
    }
    if (!found) return undefined;
    // Also read the user's folder: a worktree lacks uncommitted instruction files, and its worker starts at the root,
    // not in the user's subfolder.
    const isElsewhere = agent.parent !== undefined && (host.name !== LOCAL || asked.folder !== locations.cwd);
    const inUserFolder = isElsewhere
      ? findInstructions({ folder: locations.cwd, paths: [], known: [], denied })
      : undefined;
    for (const warning of [...found.warnings, ...(inUserFolder?.warnings ?? [])]) warnOnce(warning);
    const files = new Set(found.instructions.map(({ file }) => file));
    const missed = inUserFolder?.instructions.filter(({ file }) => !files.has(file)) ?? [];
    const itsOwn = READS_BY_ITSELF.get(agent.model?.externalAgent?.profile.name ?? '');
    const ofProject = [...found.instructions.filter(({ file }) => !itsOwn?.test(file)), ...missed];
    if (missed.length > 0) ofProject.sort((a, b) => scopeOf(a).length - scopeOf(b).length);
    const ofUser = findUserInstructions(locations, { paths: found.touched, known: asked.known, denied }, warnOnce);
    return withoutCopies([...ofUser, ...ofProject]);
  }
}

/** The folder that a file applies to. The user's own apply to the root. */
function scopeOf({ file }: InstructionFile): string {
  return isAbsolute(file) ? '.' : dirname(file.replace(/(?<=^|\/)\.(claude|github)\/.*/, 'file'));
}

/** Leaves out a file that says the same as an earlier one beside it, as a CLAUDE.md that is a copy of AGENTS.md does. */
function withoutCopies(files: InstructionFile[]): InstructionFile[] {
  const keys = files.map((each) => `${scopeOf(each)} ${each.stamp}`);
  return files.filter((_, index) => keys.indexOf(keys[index] ?? '') === index);
}

function topicOf({ file, text, stamp }: InstructionFile): Topic {
  const key = FILE_KEY_PREFIX + file;
  return { key, stamp, text, title: `Instructions in ${file}`, whereIsTheRest: 'Read the file for the rest.' };
}

function oneTimeTopic(
  key: string,
  title: string,
  text: string,
  seenStamps: SeenStamps,
  whereIsTheRest: string,
): Topic[] {
  return key in seenStamps || text ? [{ key, stamp: 'told', title, text, whereIsTheRest }] : [];
}
