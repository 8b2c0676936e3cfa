import { execFile } from 'node:child_process';
import { cp, mkdtemp, realpath } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { delimiter, dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import type { Command } from 'commander';
import { MycoError } from '../../src/index.ts';
import { isBug } from '../../src/internal.ts';
import { JSON_EVENTS } from '../flags.ts';
import { paintStderr, print, printStderr } from '../output.ts';
import { showPlan } from '../show-plan.ts';

const EXAMPLE = fileURLToPath(new URL('../examples/demo/', import.meta.url));

const INTRODUCTION = `This demo calls no model: the replies are scripted, and come from the "script" provider.
All else is real: threads, tools, git worktrees, gates and merges. One gate will fail, and two tasks will conflict.`;

export function addDemo(program: Command): void {
  program
    .command('demo')
    .description('run a plan in a scratch copy of an example project, with scripted replies and no key')
    .option('--json', JSON_EVENTS)
    .action((_flags: unknown, command: Command) => demo(command.optsWithGlobals<{ json?: boolean }>().json ?? false));
}

export async function demo(json: boolean): Promise<void> {
  const scratch = await realpath(await mkdtemp(join(tmpdir(), 'myco-demo-')));
  const [cwd, fresh, home] = [join(scratch, 'project'), join(scratch, 'fresh'), join(scratch, 'home')];
  // The demo's environment shuts out the user's git and myco settings, so that the demo runs the same everywhere and changes none.
  const env = {
    PATH: [dirname(process.execPath), process.env.PATH].join(delimiter),
    HOME: home,
    MYCO_HOME: home,
    GIT_CONFIG_NOSYSTEM: '1',
  };
  await createProject(cwd, env);
  await cp(cwd, fresh, { recursive: true });

  printStderr(`${paintStderr('bold', INTRODUCTION)}\n`);
  const model = `script/${join(EXAMPLE, 'replies.json')}`;
  const { status } = await showPlan({ plan: 'plan.md', cwd, env, model }, json);
  if (status === 'done' && !json) print(nextSteps(cwd, fresh, home));
}

async function createProject(folder: string, env: NodeJS.ProcessEnv): Promise<void> {
  await cp(join(EXAMPLE, 'project'), folder, { recursive: true });
  const steps = [
    ['init', '--quiet', '--initial-branch=main'],
    ['config', 'user.name', 'myco demo'],
    ['config', 'user.email', 'demo@myco.invalid'],
    ['add', '--all'],
    ['commit', '--quiet', '--message=Start the project'],
  ];
  for (const args of steps) {
    await promisify(execFile)('git', args, { cwd: folder, env }).catch((error: Error) => {
      if (isBug(error)) throw error;
      const hint = 'Install git 2.38 or later.';
      throw new MycoError('RepositoryUnfit', `The demo needs git: ${error.message}`, { hint });
    });
  }
}

function nextSteps(project: string, fresh: string, home: string): string {
  // After `npm start` in a clone there is no `myco` on the PATH.
  const myco = process.argv[1]?.endsWith('/myco') ? 'myco' : `node ${shellQuote(process.argv[1] ?? '')}`;
  return `
See what happened:
  cd ${shellQuote(project)} && git log --stat
  MYCO_HOME=${shellQuote(home)} ${myco} tree

Run the same plan on a real model, in an untouched copy:
  cd ${shellQuote(fresh)}
  ${myco} orchestrate plan.md    # with no key set, it offers your installed agents and local models`;
}

function shellQuote(path: string): string {
  return /^[\w./@-]+$/.test(path) ? path : `'${path.replaceAll("'", "'\\''")}'`;
}
