import { realpathSync } from 'node:fs';
import { homedir } from 'node:os';
import { join, resolve } from 'node:path';
import { asCallError } from '../../core/errors.ts';
import { isUnder } from '../../core/paths.ts';
import { serve, type Call } from '../../core/rpc.ts';
import { workingFolders } from '../process-table.ts';
import { hostContract, type SandboxState } from '../protocol.ts';
import { probeSandbox } from '../sandbox/probe.ts';
import { AnsweringPrograms } from './answering-programs.ts';
import { channelCalls } from './channels.ts';
import { exec, shell } from './commands.ts';
import { ConfinedEditors } from './confined-edit.ts';
import * as diskSpace from './disk-space.ts';
import { edit } from './editor.ts';
import * as files from './files.ts';
import { findInstructions } from './instruction-files.ts';
import { jobCalls } from './jobs.ts';
import { KeptShells } from './kept-shells.ts';
import type { Processes } from './processes.ts';
import { describeSystem } from './system.ts';
import { WatchedCommands } from './watched-commands.ts';

/** Routes each call of the host protocol to its handler, for the stdio and lease servers. `program` is the host program's file. */
export function createHostHandler(processes: Processes, program: string): Call {
  let sandbox: SandboxState | undefined;
  const answering = new AnsweringPrograms(processes);
  const keptRunners = [answering, new KeptShells(processes)];
  const editors = new ConfinedEditors(processes, program);
  const mycoHome = resolve(homedir(), process.env.MYCO_HOME || join(homedir(), '.myco'));
  const watched = new WatchedCommands();
  const [jobs, channels] = [jobCalls(processes, watched), channelCalls(processes)];
  const api = serve(hostContract, {
    ...files,
    ...diskSpace,
    ...jobs,
    ...channels,
    async release(owner) {
      await Promise.all([jobs.release(owner), channels.closeChannel(owner)]);
    },
    survey: async () => ({ userHome: homedir(), mycoHome, node: process.version, system: describeSystem() }),
    sandbox: async (task) => (sandbox ??= probeSandbox(task, process.env)),
    withhold: async ({ variables }) => processes.withhold(variables),
    instructions: async (query) => findInstructions(query),
    shell: (params, signal) => shell(processes, watched, params, signal),
    peekOutput: async ({ watchId }) => watched.tailOf(watchId),
    exec: (params, signal) => exec(keptRunners.find((kept) => kept.canRun(params)) ?? processes, params, signal),
    async isInUse({ folder }) {
      const real = realpathSync.native(folder);
      await answering.closeIn(folder);
      return (await workingFolders())?.some((cwd) => isUnder(cwd, real)) ?? true;
    },
    // Loaded late, so that the host starts without loading `node:tls`.
    browse: async (params, signal) => (await import('./browse.ts')).browseInChild(processes, program, params, signal),
    edit: async (params) => (params.confinement ? editors.edit(params, params.confinement) : edit(params)),
  });
  return (method, params, signal) =>
    api(method, params, signal).catch((error: unknown) => Promise.reject(asCallError(error)));
}
