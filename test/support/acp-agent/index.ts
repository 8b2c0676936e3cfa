/* Sets up the scripted external agent, `agent.mjs`, and reads what it has been told. */
import { existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { processesWith } from '../process-table.ts';

/** Found from the repository, since the chaos harness runs this file from a bundle. */
const PROGRAM = resolve('test/support/acp-agent/agent.mjs');

export type AgentStep =
  | { do: 'say'; text: string }
  | { do: 'run'; command: string; asks?: boolean }
  | { do: 'write'; path: string; text: string; asks?: boolean }
  | { do: 'tool'; name: string; input: object }
  | { do: 'spend'; usd: number }
  | { do: 'stop'; reason: 'max_tokens' }
  | { do: 'limit'; how: 'error' | 'prose' | 'silence' | 'end_turn'; seconds: number }
  | { do: 'hang' | 'die' | 'junk' | 'serve' };

export interface AgentScript {
  /** The steps of each turn, by the id of the task, or `root` outside one, or `*`. The last turn is repeated. */
  tasks: Record<string, AgentStep[][]>;
  traits?: {
    steers?: boolean;
    lacksMcp?: boolean;
    lacksLoad?: boolean;
    ignoresCancel?: boolean;
    answersNoSteer?: boolean;
    /** What each turn costs, which it says only when the turn ends. */
    turnUsd?: number;
    /** Its total starts from zero in each process. */
    forgetsCost?: boolean;
    /** A method that always fails. */
    refuses?: string;
  };
}

export const run = (command: string, asks = false): AgentStep => ({ do: 'run', command, asks });
export const reports = (summary = 'Did it.', status = 'done'): AgentStep => ({
  do: 'tool',
  name: 'report',
  input: { status, summary },
});

export class TestAgent {
  constructor(
    private readonly folder: string,
    script: AgentScript,
  ) {
    mkdirSync(folder, { recursive: true });
    this.follow(script);
  }

  /** Sets the script of each process that starts from now on. */
  follow({ tasks, traits = {} }: AgentScript): void {
    writeFileSync(join(this.folder, 'script.json'), JSON.stringify({ tasks, traits }));
  }

  /** Its table in the config. */
  table(name: string): string {
    const command = JSON.stringify([process.execPath, PROGRAM, this.folder]);
    const folder = JSON.stringify(this.folder);
    return `[agents.${name}]\ncommand = ${command}\nwritable = [${folder}]\nenv = { TEST_AGENT = ${folder} }\n`;
  }

  /** What has happened to it in one task, or only the `events` that are named. */
  journal(task: string, ...events: string[]): { event: string; text?: string; time?: number }[] {
    const file = join(this.folder, `${task}.jsonl`);
    const lines = existsSync(file) ? readFileSync(file, 'utf8').split('\n').slice(0, -1) : [];
    return lines.map((line) => JSON.parse(line)).filter(({ event }) => events.length === 0 || events.includes(event));
  }

  prompts(task: string): string[] {
    return this.journal(task, 'prompt').map(({ text = '' }) => text);
  }

  /** How many times it has been told `words`, in any way. */
  timesTold(task: string, words: string): number {
    return this.journal(task).reduce((sum, { text = '' }) => sum + text.split(words).length - 1, 0);
  }

  /** Its processes, and all that they have started. */
  processes() {
    return processesWith('TEST_AGENT', this.folder);
  }
}
