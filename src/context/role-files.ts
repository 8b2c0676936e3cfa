/* Loads roles from Markdown agent files, including those written for Claude Code. */
import { basename, join } from 'node:path';
import * as z from 'zod';
import type { Locations } from '../config/locations.ts';
import type { Warn } from '../core/errors.ts';
import { EFFORTS } from '../core/messages.ts';
import { isUnder } from '../core/paths.ts';
import { ANYWHERE, UnreadableFile } from '../core/project-file.ts';
import { someOf } from '../core/text.ts';
import { loadDefinitions, type DefinitionFile, type DefinitionSearch } from './definition-files.ts';
import { parseFrontMatter, readDefinition } from './front-matter.ts';
import { BASH, BASIC_TOOLS, DELEGATION_TOOLS, EDIT, HOST_TOOLS, JOB, MCP, PATCH, ROLE_TOOLS, Roles } from './roles.ts';
import type { Role } from './roles.ts';

/** Maps each Claude Code tool name to the myco tools that it grants, in full or only for reading. */
const GRANTS: Record<string, { full?: string[]; reading?: string[] }> = {
  Bash: { full: [BASH] },
  'Bash()': { reading: [BASH] },
  Write: { full: [EDIT] },
  Edit: { full: [EDIT] },
  MultiEdit: { full: [EDIT] },
  [PATCH]: { full: [EDIT] },
  Read: { reading: [EDIT] },
  Grep: { full: ['search'], reading: [BASH] },
  Glob: { full: ['search'], reading: [BASH] },
  WebFetch: { full: ['browse'] },
  WebSearch: { full: ['browse'] },
  LS: { reading: [BASH] },
  Task: { full: DELEGATION_TOOLS },
  Agent: { full: DELEGATION_TOOLS },
  SendMessage: { full: ['send'] },
};

/** Splits a list of tool names at spaces and commas, except inside brackets, as in `Bash(git diff:*)`. */
function splitTools(list: string): string[] {
  return list.match(/(?:\([^()]*\)|[^\s,[\]])+/g) ?? [];
}

const toolList = z.union([
  z.array(z.string()).transform((items) => items.flatMap(splitTools)),
  z.string().transform(splitTools),
]);

/** An agent file's front matter. Unknown keys are ignored, since other programs keep their own there. */
const frontMatterSchema = z.object({
  name: z.string().optional(),
  description: z.string().default(''),
  model: z.string().optional(),
  effort: z.enum(EFFORTS).optional(),
  tools: toolList.optional(),
  disallowedTools: toolList.default([]),
  prompt: z.string().default(''),
});

/** Keys that restrict an agent in other programs, and that myco does not enforce. */
const FOREIGN_RESTRICTIONS = /^(allowed[-_]?tools|read[-_]?only|permissions?|hooks):|^permissionMode:\s*["']?plan/im;
const FOLDER_DEPTH = 6;

/** Whether a model's name stands for an external agent. */
type NamesAgent = (model: string) => boolean;

export async function loadRoles(
  { home, project, userHome, claudeHome }: Locations,
  namesAgent: NamesAgent,
  warn: Warn,
): Promise<Roles> {
  const search: DefinitionSearch = {
    kind: 'role',
    userFolders: [join(userHome, '.claude'), claudeHome, home].map((folder) => join(folder, 'agents')),
    projectFolders: [join(project, '.claude', 'agents'), join(project, '.myco', 'agents')],
    project,
    depth: FOLDER_DEPTH,
    fileAt: (path) => (/\.md$/i.test(path) && !/^(readme\.md$|\.)/i.test(basename(path)) ? path : undefined),
  };
  return new Roles(
    await loadDefinitions(search, (file, warnOfFile) => readRole(file, home, namesAgent, warnOfFile), warn),
  );
}

async function readRole(file: DefinitionFile, home: string, namesAgent: NamesAgent, warn: Warn): Promise<Role> {
  const { header, body } = readDefinition(file);
  const fields = await parseFrontMatter(header, frontMatterSchema, ['tools', 'disallowedTools'], warn);
  const { name, description, model, effort, tools, disallowedTools, prompt } = fields;
  const foreign = FOREIGN_RESTRICTIONS.exec(header)?.[0].split(':')[0];
  if (foreign) warn(`myco does not enforce \`${foreign}\`. Restrict the role with \`tools\` or \`disallowedTools\`.`);
  warnAboutTools(tools ?? [], disallowedTools, warn);
  if (model?.startsWith('script/') && !isUnder(file.path, home))
    throw new UnreadableFile(`a scripted model runs commands, so only a role in ${home} may name one`);
  // A project's role may not name an external agent, which would run the project's hooks with access to the agent's sign-in.
  if (model && namesAgent(model) && file.root !== ANYWHERE)
    throw new UnreadableFile(`only a role of your own, such as one in ${home}, may name an external agent`);
  const allowed = tools?.includes('*') ? undefined : tools;
  return {
    name: name ?? basename(file.path).replace(/\.md$/i, ''),
    description,
    prompt: `${prompt}\n\n${body}`.trim(),
    ...resolveTools(allowed, disallowedTools),
    mcp: { allowed: allowed?.filter((tool) => tool.startsWith(MCP)), denied: disallowedTools },
    model: model === 'inherit' ? undefined : model,
    effort,
  };
}

function warnAboutTools(allowed: string[], disallowed: string[], warn: Warn): void {
  const shells = allowed.filter((tool) => tool.startsWith('Bash('));
  if (shells.length > 0)
    warn(`myco cannot limit a shell to ${someOf(shells)}, so that grants a shell for reading only.`);
  // Claude Code's own tool names, which start with a capital or with mcp, get no warning, since myco lacks many of them.
  const unknown = [...allowed, ...disallowed].filter(
    (tool) => /^(?!mcp_)[a-z]/.test(tool) && ![...ROLE_TOOLS, ...BASIC_TOOLS, PATCH].includes(tool),
  );
  if (unknown.length > 0)
    warn(`there is no tool ${someOf(unknown.map((tool) => `"${tool}"`))}. The tools are ${ROLE_TOOLS.join(', ')}.`);
  const kept = disallowed.filter(
    (tool) => ['Read', 'LS', ...BASIC_TOOLS].includes(tool) || !/^(\w[\w*-]*$|(Task|Agent)\()/.test(tool),
  );
  if (kept.length > 0) warn(`myco cannot withhold ${someOf(kept)}, so that part of \`disallowedTools\` has no effect.`);
}

/** Turns an agent file's tool lists into a role's tools. A tool that myco does not have grants nothing. */
function resolveTools(allowed: string[] | undefined, disallowed: string[]): Pick<Role, 'tools' | 'readOnly'> {
  const grantOf = (name: string): (typeof GRANTS)[string] =>
    GRANTS[name.replace(/^(Task|Agent)\(.*/, '$1').replace(/\(.*/, '()')] ?? { full: [name] };
  // A list of tools has `job` exactly when it has `bash`.
  const withJob = (tools: string[]): string[] => [
    ...tools.filter((tool) => tool !== JOB),
    ...(tools.includes(BASH) ? [JOB] : []),
  ];
  const withheld = withJob(disallowed.flatMap((name) => grantOf(name).full ?? []));
  const granted = withJob(allowed?.flatMap((name) => grantOf(name).full ?? []) ?? ROLE_TOOLS);
  const full = ROLE_TOOLS.filter((tool) => granted.includes(tool) && !withheld.includes(tool));
  const reading = withJob(allowed?.flatMap((name) => grantOf(name).reading ?? []) ?? HOST_TOOLS);
  const readOnly = HOST_TOOLS.filter((tool) => reading.includes(tool) && !full.includes(tool));
  return { tools: [...full, ...readOnly, ...BASIC_TOOLS], readOnly };
}
