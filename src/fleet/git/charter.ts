import { join } from 'node:path';
import * as z from 'zod';
import { configSchema, type Settings } from '../../config/schema.ts';
import { commissionSchema, type Commission } from '../../rollout/plan-records.ts';
import { Git } from '../../workspace/git.ts';
import { papersOf } from '../../workspace/loans.ts';
import { commitSchema } from '../protocol.ts';
import type { Depot } from './depot.ts';

export const CHARTER = 'charter';
const VERSION = 1;

const { limits, orchestrate, approvals, sandbox, fleet } = configSchema.shape;

/** The settings that belong to a run, and not to a machine. */
const runSettingsSchema = z.object({
  limits: limits.unwrap().pick({ depth: true, agents: true, turns: true }).strip(),
  orchestrate: orchestrate.unwrap().pick({ gate_seconds: true, batch: true }).strip(),
  approvals: approvals.unwrap().pick({ ask: true, timeout_seconds: true }).strip(),
  sandbox: sandbox.unwrap().pick({ mode: true, network: true }).strip(),
  fleet,
});

/** What a run is to do. Its commit is the child of one with the base and the plan's uncommitted papers. */
const charterSchema = z.object({
  version: z.literal(VERSION),
  commission: commissionSchema,
  base: commitSchema,
  /** Where the paths of the commission start. */
  project: z.string(),
  /** What the commission calls the run's own model. */
  ownModel: z.string(),
  identity: z.object({ name: z.string(), email: z.string() }),
  settings: runSettingsSchema,
});
export type Charter = z.infer<typeof charterSchema>;

export async function readCharter(depot: Depot, commit: string): Promise<Charter> {
  const [charter] = await depot.read([commit], charterSchema);
  return charter as Charter;
}

/** Pushes it, with the code, and resolves with its commit. */
export async function publishCharter(
  { settings, ...terms }: Pick<Charter, 'commission' | 'base' | 'ownModel'> & { settings: Settings },
  papers: string[],
  { project, depot, scratch }: { project: Git; depot: Depot; scratch: string },
): Promise<string> {
  const identity = await project.identity('committer');
  const charter: Charter = {
    version: VERSION,
    ...terms,
    project: project.folder,
    identity,
    settings: runSettingsSchema.parse(settings),
  };

  const git = new Git(project.host, project.folder, { GIT_INDEX_FILE: join(scratch, 'index') });
  const tree = await git.treeWith(terms.base, papers);
  const withPapers = await git.run(['commit-tree', tree, '-p', terms.base, '-m', 'Add the plan']);

  const commit = await depot.write(charter, [withPapers], identity);
  await depot.push({ [CHARTER]: commit });
  return commit;
}

/** The uncommitted files that go with a plan. What git ignores may be private, so that stays here, unless it is a plan. */
export async function papersToSend(project: Git, commission: Commission): Promise<string[]> {
  const papers = await Promise.all(plansOf(commission).map((plan) => papersOf(project, plan)));
  const paths = new Set(papers.flatMap(({ editedPlan, documents }) => [...editedPlan, ...documents]));
  const { stdout } = await project.attempt(['check-ignore', '-z', '--stdin'], {
    stdin: [...paths].map((path) => `./${path}`).join('\0'),
  });
  const ignored = stdout.split('\0');
  return [...paths].filter((path) => !ignored.includes(`./${path}`) || papers.some(({ plan }) => plan === path));
}

function plansOf({ path, tasks }: Commission): string[] {
  return [path, ...tasks.flatMap(({ subplan }) => (subplan ? plansOf(subplan) : []))];
}
