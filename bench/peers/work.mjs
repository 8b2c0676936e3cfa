import { execFile } from 'node:child_process';
import { promisify } from 'node:util';

export const [, , url, prompt] = process.argv;

/** A library needs no parent agent to fan out, so it is spared one. */
const children = Number(/#fan (\d+)/.exec(prompt)?.[1] ?? 0);
export const prompts = children > 0 ? Array.from({ length: children }, (_, index) => `#child ${index}`) : [prompt];

export async function runCommand({ command }) {
  return (await promisify(execFile)('bash', ['-c', command])).stdout;
}
