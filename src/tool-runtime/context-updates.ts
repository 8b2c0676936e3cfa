import { join } from 'node:path';
import type { Locations } from '../config/locations.ts';
import { buildContextUpdate, type ContextUpdate, type SeenStamps, type Topic } from '../context/context-update.ts';
import type { Memory } from '../context/memory.ts';
import { waitAtMost } from '../core/abort.ts';
import { ANYWHERE } from '../core/project-file.ts';
import type { HostPool } from '../hosts/host-pool.ts';
import { LOCAL } from '../hosts/host.ts';
import { instructionIn, instructionsFor } from '../hosts/program/instructions.ts';
import type { InstructionFile, InstructionQuery } from '../hosts/protocol.ts';
import type { Hooks } from './hooks.ts';
import { hostOf, placeOf, type ToolCaller } from './caller.ts';

const LONGEST_BRIEFING = 32_000;
/** In characters for each token of the window: about a sixth of it. */
const SHARE_OF_WINDOW = 0.5;
const REMOTE_PATIENCE_MS = 10_000;
const IN_FOLDER = 'instructions of ./';

export interface ContextUpdaterDeps {
  locations: Locations;
  hostPool: HostPool;
  memory: Memory | undefined;
  hooks: Hooks;
  warnOnce: (message: string) => void;
}

/** Finds what an agent has yet to hear of instructions, memory and the session's start. */
export class ContextUpdater {
  constructor(private readonly deps: ContextUpdaterDeps) {}

  /** `paths` are those that it has just touched. */
  async brief(agent: ToolCaller, heard: SeenStamps, paths: string[]): Promise<ContextUpdate> {
    const { locations, memory, hooks, warnOnce } = this.deps;
    const known = Object.keys(heard).flatMap((key) => (key.startsWith(IN_FOLDER) ? key.slice(IN_FOLDER.length) : []));
    const instructions = await this.#instructions(agent, { folder: placeOf(agent).place.folder, paths, known });
    if (!instructions) return { words: '', heard };
    const ofUser = instructionIn(locations.home, ANYWHERE, warnOnce);
    const topics: Topic[] = [
      ...(ofUser ? [topicOf({ ...ofUser, file: join('/', ofUser.file) }, 'instructions of the user')] : []),
      ...instructions.map((each) => topicOf(each, IN_FOLDER + each.scope)),
      // These are told once. To tell every agent of every new note would drown a large run.
      ...once(
        'notes',
        'Notes from earlier sessions, which may be out of date',
        memory?.digest() ?? '',
        heard,
        '`memory` reads the rest.',
      ),
      ...once('opening', 'From the hooks that ran as the session started', hooks.opening, heard, ''),
    ];
    const room = Math.min(LONGEST_BRIEFING, Math.floor((agent.model?.contextWindow ?? Infinity) * SHARE_OF_WINDOW));
    const { cut, ...briefing } = buildContextUpdate(topics, heard, room);
    for (const { title } of cut)
      warnOnce(
        `${title}: too long, so agents get only the start. All their instructions and notes must fit in ${room} characters.`,
      );
    return briefing;
  }

  /** Undefined while its host cannot be asked. */
  async #instructions(agent: ToolCaller, query: InstructionQuery): Promise<InstructionFile[] | undefined> {
    const { hostPool, locations, warnOnce } = this.deps;
    const host = hostPool.get(hostOf(agent));
    // Read here, so that the first request need not wait for the local host to start.
    let found = host.name === LOCAL ? instructionsFor(query) : undefined;
    if (!found && !host.isDown)
      await waitAtMost(
        REMOTE_PATIENCE_MS,
        host.whileUp(host.api.instructions(query)).then((answer) => (found = answer)),
      );
    if (!found) return undefined;
    // A worktree lacks a file that is not committed, and its worker starts at the root, wherever the user did.
    const ofUser = agent.parent && instructionsFor({ folder: locations.cwd, paths: [], known: [] });
    for (const warning of [...found.warnings, ...(ofUser?.warnings ?? [])]) warnOnce(warning);
    const scopes = new Set(found.instructions.map(({ scope }) => scope));
    const missed = ofUser?.instructions.filter(({ scope }) => !scopes.has(scope)) ?? [];
    if (missed.length === 0) return found.instructions;
    return [...missed, ...found.instructions].sort((a, b) => a.scope.length - b.scope.length);
  }
}

function topicOf({ file, text, stamp }: InstructionFile, key: string): Topic {
  return { key, stamp, text, title: `Instructions in ${file}`, whereIsTheRest: 'Read the file for the rest.' };
}

function once(key: string, title: string, text: string, heard: SeenStamps, whereIsTheRest: string): Topic[] {
  return key in heard || text ? [{ key, stamp: 'told', title, text, whereIsTheRest }] : [];
}
