/* Each external agent is a process of hundreds of megabytes, so the usual number of jobs can exhaust a small machine. */
import { totalmem } from 'node:os';

const MB = 1024 * 1024;
/** The memory that is left to the system, myco and the gates. */
const RESERVED_MB = 1024;
/** The memory for the commands that one agent runs, such as a compiler or its tests. */
const COMMANDS_MB = 512;

/** The memory of this machine, or the limit of its container if that is lower. */
export function machineMemoryMb(): number {
  return Math.min(totalmem(), process.constrainedMemory() || Infinity) / MB;
}

/** How many agents of `agentMb` each can work at once: at least one, and at most `usual`. */
export function jobsForMemory(memoryMb: number, agentMb: number, usual: number): number {
  return Math.max(1, Math.min(usual, Math.floor((memoryMb - RESERVED_MB) / (agentMb + COMMANDS_MB))));
}
