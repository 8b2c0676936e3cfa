import { join } from 'node:path';
import * as z from 'zod';
import { setsLimit, type Config } from '../../config/config.ts';
import { configSchema } from '../../config/schema.ts';
import { resolvedPlanSchema, type ResolvedPlan } from '../../rollout/plan-records.ts';
import type { Git } from '../../git/git.ts';
import { planDocuments } from '../../workspace/worktree/copied-files.ts';
import { commitSchema } from '../protocol.ts';
import type { StagingRepo } from './staging-repo.ts';

export const MANIFEST_REF = 'charter';
/** A fleet worker refuses a newer version, rather than run a plan without the checks that it does not know. */
const VERSION = 2;

const { limits, orchestrate, approvals, sandbox, fleet } = configSchema.shape;

/** The settings that belong to a run, and not to a fleet worker. */
const runSettingsSchema = z.object({
  limits: limits
    .unwrap()
    .pick({ depth: true, agents: true, turns: true })
    .extend({ outage_minutes: z.number().optional() })
    .strip(),
  orchestrate: orchestrate.unwrap().pick({ gate_seconds: true, batch: true, reuse_worktrees: true }).strip(),
  approvals: approvals.unwrap().pick({ ask: true, timeout_seconds: true }).strip(),
  sandbox: sandbox.unwrap().pick({ mode: true, network: true }).strip(),
  fleet,
});

/** What a fleet run is to do. The parent of the manifest's commit is the base plus the plan's uncommitted documents. */
const manifestSchema = z.object({
  version: z.literal([1, VERSION]),
  /** The resolved plan, under its stored key. */
  commission: resolvedPlanSchema,
  base: commitSchema,
  /** Path of the user's checkout, which the paths in the resolved plan start with. */
  project: z.string(),
  /** The name that stands for the run's default model in the resolved plan. */
  ownModel: z.string(),
  identity: z.object({ name: z.string(), email: z.string() }),
  settings: runSettingsSchema,
});
export type RunManifest = z.infer<typeof manifestSchema>;

export async function readManifest(staging: StagingRepo, commit: string): Promise<RunManifest> {
  const [manifest] = await staging.read([commit], manifestSchema);
  return manifest as RunManifest;
}

/** Pushes the manifest and the code to the remote, and resolves with the manifest's commit. */
export async function publishManifest(
  { config, ...fields }: Pick<RunManifest, 'commission' | 'base' | 'ownModel'> & { config: Config },
  documents: string[],
  project: Git,
  staging: StagingRepo,
): Promise<string> {
  const identity = await project.identity('committer');
  const shared = runSettingsSchema.parse(config.settings);
  // Unless the run says how long to wait, each fleet worker goes by its own config.
  if (!setsLimit(config, 'outage_minutes')) delete shared.limits.outage_minutes;
  const manifest: RunManifest = { version: VERSION, ...fields, project: project.folder, identity, settings: shared };

  const git = project.with({ GIT_INDEX_FILE: join(staging.git.folder, 'index') });
  const tree = await git.treeWith(fields.base, documents);
  const withDocuments = await git.run(['commit-tree', tree, '-p', fields.base, '-m', 'Add the plan']);

  const commit = await staging.write(manifest, [withDocuments], identity);
  await staging.push({ [MANIFEST_REF]: commit });
  return commit;
}

/** The uncommitted files to send with a plan. An ignored file may be private, and so is not sent unless it is a plan. */
export async function documentsToSend(project: Git, resolvedPlan: ResolvedPlan): Promise<string[]> {
  const perPlan = await Promise.all(planPaths(resolvedPlan).map((plan) => planDocuments(project, plan)));
  const paths = new Set(perPlan.flatMap(({ editedPlan, documents }) => [...editedPlan, ...documents]));
  const stdin = [...paths].map((path) => `./${path}`).join('\0');
  const ignored = (await project.attempt(['check-ignore', '-z', '--stdin'], { stdin })).stdout.split('\0');
  return [...paths].filter((path) => !ignored.includes(`./${path}`) || perPlan.some(({ plan }) => plan === path));
}

function planPaths({ path, tasks }: ResolvedPlan): string[] {
  return [path, ...tasks.flatMap(({ subplan }) => (subplan ? planPaths(subplan) : []))];
}
