import { join } from 'node:path';
import * as z from 'zod';
import { configSchema, type Settings } from '../../config/schema.ts';
import { resolvedPlanSchema, type ResolvedPlan } from '../../rollout/plan-records.ts';
import { Git } from '../../git/git.ts';
import { planDocuments } from '../../workspace/worktree/copied-files.ts';
import { commitSchema } from '../protocol.ts';
import type { StagingRepo } from './staging-repo.ts';

export const MANIFEST_REF = 'charter';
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
const manifestSchema = z.object({
  version: z.literal(VERSION),
  commission: resolvedPlanSchema,
  base: commitSchema,
  /** Where the paths of the commission start. */
  project: z.string(),
  /** What the commission calls the run's own model. */
  ownModel: z.string(),
  identity: z.object({ name: z.string(), email: z.string() }),
  settings: runSettingsSchema,
});
export type RunManifest = z.infer<typeof manifestSchema>;

export async function readManifest(staging: StagingRepo, commit: string): Promise<RunManifest> {
  const [charter] = await staging.read([commit], manifestSchema);
  return charter as RunManifest;
}

/** Pushes it, with the code, and resolves with its commit. */
export async function publishManifest(
  { settings, ...terms }: Pick<RunManifest, 'commission' | 'base' | 'ownModel'> & { settings: Settings },
  papers: string[],
  { project, staging, scratch }: { project: Git; staging: StagingRepo; scratch: string },
): Promise<string> {
  const identity = await project.identity('committer');
  const charter: RunManifest = {
    version: VERSION,
    ...terms,
    project: project.folder,
    identity,
    settings: runSettingsSchema.parse(settings),
  };

  const git = new Git(project.api, project.folder, { GIT_INDEX_FILE: join(scratch, 'index') });
  const tree = await git.treeWith(terms.base, papers);
  const withPapers = await git.run(['commit-tree', tree, '-p', terms.base, '-m', 'Add the plan']);

  const commit = await staging.write(charter, [withPapers], identity);
  await staging.push({ [MANIFEST_REF]: commit });
  return commit;
}

/** The uncommitted files that go with a plan. What git ignores may be private, so that stays here, unless it is a plan. */
export async function documentsToSend(project: Git, resolvedPlan: ResolvedPlan): Promise<string[]> {
  const papers = await Promise.all(plansOf(resolvedPlan).map((plan) => planDocuments(project, plan)));
  const paths = new Set(papers.flatMap(({ editedPlan, documents }) => [...editedPlan, ...documents]));
  const { stdout } = await project.attempt(['check-ignore', '-z', '--stdin'], {
    stdin: [...paths].map((path) => `./${path}`).join('\0'),
  });
  const ignored = stdout.split('\0');
  return [...paths].filter((path) => !ignored.includes(`./${path}`) || papers.some(({ plan }) => plan === path));
}

function plansOf({ path, tasks }: ResolvedPlan): string[] {
  return [path, ...tasks.flatMap(({ subplan }) => (subplan ? plansOf(subplan) : []))];
}
